#include "backend/objects/s3/listing.h"

#include <ctime>
#include <pugixml.hpp>

namespace jankbox::backend {
namespace {

struct ListingPage {
  std::vector<Store::Object> objects;
  std::string next;  // The token for the following page, if there is one.
};

Result<ListingPage> ParseListingPage(const std::string& xml, const S3Location& location) {
  const Error unreadable{Format("{} sent a listing that cannot be read; check the endpoint", location.Name()),
                         EPROTO};
  pugi::xml_document document;
  const bool parsed = document.load_buffer(xml.data(), xml.size());
  const pugi::xml_node result = document.child("ListBucketResult");
  if (!parsed || !result) return unreadable;
  ListingPage page;
  for (const pugi::xml_node entry : result.children()) {
    const std::string_view kind = entry.name();
    if (kind != "Contents" && kind != "CommonPrefixes") continue;
    const bool is_object = kind == "Contents";
    std::string_view key = entry.child_value(is_object ? "Key" : "Prefix");
    if (!key.starts_with(location.prefix)) return unreadable;
    // Some consoles and servers keep an empty object for each folder.
    if (is_object && key.ends_with('/')) continue;
    key.remove_prefix(location.prefix.size());
    if (key.ends_with('/')) key.remove_suffix(1);
    // An object must never pass for old, since the sweep removes those.
    tm written{};
    if (is_object && strptime(entry.child_value("LastModified"), "%Y-%m-%dT%H:%M:%S", &written) == nullptr)
      return unreadable;
    page.objects.push_back({std::string(key), entry.child("Size").text().as_ullong(),
                            is_object ? timegm(&written) * kSecond : 0});
  }
  if (!result.child("IsTruncated").text().as_bool()) return page;
  page.next = result.child_value("NextContinuationToken");
  return page.next.empty() ? Result<ListingPage>(unreadable) : std::move(page);
}

}  // namespace

Status ListS3Objects(S3Client& client, const S3Listing& listing,
                     const std::function<Status(const Store::Object&)>& visit) {
  const std::string prefix = client.location().prefix + (listing.folder.empty() ? "" : listing.folder + "/");
  S3Request request{.query = {{"list-type", "2"}, {"prefix", prefix}}};
  if (listing.shallow) request.query["delimiter"] = "/";
  for (;;) {
    const ListingPage page = JB_TRY(ParseListingPage(JB_TRY(client.Send(request)).body, client.location()));
    for (const Store::Object& object : page.objects) JB_TRY(visit(object));
    if (page.next.empty()) return {};
    request.query["continuation-token"] = page.next;
  }
}

}  // namespace jankbox::backend
