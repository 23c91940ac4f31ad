#include "analysis/names/unmask.h"

#include <sys/stat.h>
#include <unistd.h>

#include <vector>

#include "base/files.h"
#include "base/json/json.h"
#include "base/log.h"
#include "bundle/privacy/anonymizer.h"
#include "bundle/read/reader.h"
#include "config/key_file.h"

namespace jankbox::analysis {
namespace {

// A tar begins with its first file's name and a NUL. A pipe can be read only once, so it is not inspected.
bool IsBundleFile(const std::string& path) {
  if (Lowercase(path).ends_with(".tar")) return true;
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  const Result<Fd> file = OpenFile(path, O_RDONLY);
  std::string start(bundle::kManifestName.size() + 1, ' ');
  return file && read(file->get(), start.data(), start.size()) > 0 &&
         start == std::string(bundle::kManifestName) + '\0';
}

// Collects the candidate names whose pseudonyms occur in the text that it scans.
class PseudonymScanner {
 public:
  explicit PseudonymScanner(Names candidates) : unseen_(std::move(candidates)) {}

  void Scan(std::string_view text) {
    for (size_t at = 0; (at = FindPseudonym(text, at)) != std::string_view::npos; at += kPseudonymDigits) {
      const auto found = unseen_.find(text.substr(at, kPseudonymDigits));
      if (found != unseen_.end()) seen_.insert(unseen_.extract(found));
    }
  }
  Names TakeSeen() && { return std::move(seen_); }

 private:
  Names unseen_;
  Names seen_;
};

// Scans the tar's raw bytes as they are read. That covers its JSON files, which are not compressed and hold
// names such as mount points.
bundle::ByteSource WithScanning(bundle::ByteSource source, PseudonymScanner& scanner) {
  return
      [source = std::move(source), &scanner, carried = std::string()]() mutable -> Result<std::string_view> {
        const std::string_view piece = JB_TRY(source());
        scanner.Scan(carried.append(piece));
        carried.erase(0, carried.size() - std::min(carried.size(), kPseudonymDigits));
        return piece;
      };
}

Status ScanBundle(bundle::ByteSource source, const std::string& key_id, PseudonymScanner& scanner,
                  std::string& mismatch) {
  bundle::Reader reader = JB_TRY(bundle::Reader::Open(WithScanning(std::move(source), scanner)));
  const bundle::Manifest& manifest = reader.manifest();
  if (!manifest.anonymized) {
    mismatch = "it is not anonymized, so its names are already real";
  } else if (manifest.key_id != key_id) {
    mismatch = Format(
        "it was made under the key with id {}, and this key's id is {}; give {} with --privacy.key_file",
        Quoted(manifest.key_id), Quoted(key_id),
        manifest.fleet_key ? "its fleet's key" : "device.key from its device's state folder");
  }
  if (!mismatch.empty()) return {};
  while (bundle::Table* table = JB_TRY(reader.NextTable())) {
    while (JB_TRY(table->Next())) {
      for (const std::string_view cell : table->cells()) scanner.Scan(cell);
    }
  }
  return {};
}

Result<Names> OccurringIn(std::span<const std::string> bundles, Names candidates, const std::string& key_id) {
  PseudonymScanner scanner(std::move(candidates));
  size_t matched = 0;
  for (const std::string& path : bundles) {
    std::string mismatch;
    JB_TRY(bundle::ConsumeFile(path, [&](bundle::ByteSource source) {
      return ScanBundle(std::move(source), key_id, scanner, mismatch);
    }));
    if (mismatch.empty()) {
      ++matched;
    } else if (matched == 0 && &path == &bundles.back()) {
      return Fail("{}: {}", Printable(path), mismatch);
    } else {
      Log("{}: {}", Printable(path), mismatch);
    }
  }
  return std::move(scanner).TakeSeen();
}

}  // namespace

Result<Unmasking> Unmask(std::span<const std::string> files, const config::Settings& settings) {
  std::vector<std::string> bundles;
  std::vector<std::string> lists;
  for (const std::string& path : files) (IsBundleFile(path) ? bundles : lists).push_back(path);
  if (lists.empty() && isatty(STDIN_FILENO) != 0) {
    return FailUsage("no candidates; give a file with one name or path on each line, or pipe them in");
  }
  if (lists.empty()) lists.emplace_back("-");

  Unmasking unmasking = {bundle::Anonymizer({.key = JB_TRY(config::LoadExistingKey(settings))}).KeyId()};
  for (const std::string& path : lists) unmasking.names.merge(JB_TRY(ReadNames(path, settings)));
  if (bundles.empty()) return unmasking;
  unmasking.names = JB_TRY(OccurringIn(bundles, std::move(unmasking.names), unmasking.key_id));
  if (unmasking.names.empty()) Log("none of the candidates occurs in the bundles");
  return unmasking;
}

std::string UnmaskingText(const Unmasking& unmasking) {
  std::string text;
  for (const auto& [pseudonym, name] : unmasking.names)
    text += Format("{}\t{}\n", pseudonym, Printable(name));
  return text;
}

std::string UnmaskingJson(const Unmasking& unmasking) {
  const JsonValue::Members names(unmasking.names.begin(), unmasking.names.end());
  return JsonValue::Object({{"key_id", unmasking.key_id}, {"names", JsonValue::Object(names)}}).Line();
}

}  // namespace jankbox::analysis
