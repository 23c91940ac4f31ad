#include "backend/objects/s3/s3_store.h"

#include <atomic>
#include <cstdlib>
#include <utility>

#include "backend/objects/s3/client.h"
#include "backend/objects/s3/listing.h"
#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr const char* kOwnerKey = "installation";

// S3 needs an object's key, size and hash before its first byte, so the bytes wait in a file. That has no
// name, and so a killed server leaves nothing.
class S3Draft : public Store::Draft {
 public:
  static Result<std::unique_ptr<Store::Draft>> Start(S3Client& client) {
    const char* chosen = getenv("TMPDIR");
    Result<Fd> file = MakeUnnamedFile(chosen != nullptr && *chosen != '\0' ? chosen : "/var/tmp");
    if (!file) return Error{file.error().message + "; set TMPDIR", EIO};
    return std::make_unique<S3Draft>(client, std::move(*file));
  }

  S3Draft(S3Client& client, Fd file) : client_(client), file_(std::move(file)) {}

  Status Append(std::string_view bytes) override {
    hash_.Add(bytes);
    size_ += bytes.size();
    const Status written = WriteAll(file_.get(), bytes);
    return written ? written : written.error().In("a draft in $TMPDIR or /var/tmp");
  }

  Status Commit(const std::string& key) override {
    JB_TRY(client_.Send(
        {.method = "PUT", .key = key, .body = S3Request::Body{file_.get(), size_, Hex(hash_.Finish())}}));
    return {};
  }

 private:
  S3Client& client_;
  Fd file_;
  Sha256 hash_;
  uint64_t size_ = 0;
};

// Fetches one range at a time, so that no connection waits on a slow reader.
class S3Reader {
 public:
  static Result<bundle::ByteSource> Open(const std::shared_ptr<S3Client>& client, const std::string& key) {
    const auto reader = std::make_shared<S3Reader>(client, key);
    // An empty object has no range at all.
    if (const Status first = reader->Fetch(); !first && first.error().system_code != ERANGE)
      return first.error();
    return bundle::ByteSource([reader] { return reader->Next(); });
  }

  S3Reader(std::shared_ptr<S3Client> client, std::string key)
      : client_(std::move(client)), key_(std::move(key)) {}

 private:
  Result<std::string_view> Next() {
    if (unread_.empty() && fetched_ < size_) JB_TRY(Fetch());
    const std::string_view piece = unread_.substr(0, 64 * kKiB);
    unread_.remove_prefix(piece.size());
    return piece;
  }

  Status Fetch() {
    // One buffer serves all ranges. Any worker may fetch the next, and malloc would keep a freed one for
    // each.
    S3Reply reply = JB_TRY(client_->Send({.key = key_, .from = fetched_}, std::exchange(range_, {})));
    const uint64_t end = fetched_ + reply.body.size();
    const std::string expected = Format("bytes {}-{}/", fetched_, end - 1);
    std::optional<uint64_t> size;
    if (reply.status == 200 && fetched_ == 0) size = end;
    if (!reply.body.empty() && reply.content_range.starts_with(expected))
      size = ParseNumber<uint64_t>(reply.content_range.substr(expected.size()));
    if (!size) return Error{Format("{} sent the wrong part of {}", client_->location().Name(), key_), EPROTO};
    size_ = *size;
    fetched_ = end;
    range_ = std::move(reply.body);
    unread_ = range_;
    return {};
  }

  const std::shared_ptr<S3Client> client_;
  const std::string key_;
  uint64_t size_ = 0;
  uint64_t fetched_ = 0;
  std::string range_;
  std::string_view unread_;
};

class S3Store : public Store {
 public:
  S3Store(S3Location location, Owner owner)
      : client_(std::make_shared<S3Client>(std::move(location))), owner_(std::move(owner)) {}

  Status CheckOwner() {
    if (checked_) return {};
    const Result<S3Reply> mark = client_->Send({.key = kOwnerKey});
    if (!mark && mark.error().system_code != ENOENT) return mark.error();
    if (!mark) JB_TRY(Claim());
    if (mark && Trim(mark->body) != owner_.installation)
      return NotOurs("belongs to another installation; use a copy of that one's --data, or another prefix");
    checked_ = true;
    return {};
  }

  Result<std::unique_ptr<Draft>> NewDraft() override {
    JB_TRY(CheckOwner());
    return S3Draft::Start(*client_);
  }

  Result<bundle::ByteSource> Read(const std::string& key) override {
    JB_TRY(CheckOwner());
    return S3Reader::Open(client_, key);
  }

  Status Remove(const std::string& key) override {
    JB_TRY(CheckOwner());
    const Result<S3Reply> reply = client_->Send({.method = "DELETE", .key = key});
    return reply || reply.error().system_code == ENOENT ? Status() : reply.error();
  }

  Result<std::vector<std::string>> List(const std::string& folder) override {
    JB_TRY(CheckOwner());
    std::vector<std::string> keys;
    JB_TRY(ListS3Objects(*client_, {folder, /*shallow=*/true}, [&](const Object& object) -> Status {
      keys.push_back(object.key);
      return {};
    }));
    return keys;
  }

  Status Walk(const std::string& folder, const std::function<Status(const Object&)>& visit) override {
    JB_TRY(CheckOwner());
    return ListS3Objects(*client_, {folder}, visit);
  }

  Status RemoveStaleDrafts(Nanos) override { return {}; }

 private:
  Error NotOurs(std::string_view why) const {
    return {Format("{} {}", client_->location().Name(), why), EPERM};
  }

  Status Claim() {
    if (!owner_.may_claim)
      return NotOurs("holds no installation; check its URL, or restore it from a backup");
    JB_TRY(ListS3Objects(*client_, {}, [&](const Object&) -> Status {
      return NotOurs("is not empty; choose another bucket or prefix");
    }));
    const std::unique_ptr<Draft> mark = JB_TRY(S3Draft::Start(*client_));
    JB_TRY(mark->Append(owner_.installation + "\n"));
    return mark->Commit(kOwnerKey);
  }

  const std::shared_ptr<S3Client> client_;
  const Owner owner_;
  std::atomic<bool> checked_ = false;
};

}  // namespace

Result<std::unique_ptr<Store>> OpenS3Store(const std::string& url, const Owner& owner) {
  auto store = std::make_unique<S3Store>(JB_TRY(ParseS3Url(url)), owner);
  if (owner.may_claim) JB_TRY(store->CheckOwner());
  return store;
}

}  // namespace jankbox::backend
