#include "backend/installation/backup_folder.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr size_t kHashDigits = 64;
// The list's last line, a comment to sha256sum, shows that none of it was cut off.
constexpr std::string_view kListEnd = "# end of jankbox backup, format 1";

std::string ListPath(const std::string& folder) { return folder + "/SHA256SUMS"; }

bool StaysInside(std::string_view path) {
  const std::vector<std::string_view> parts = Split(path, '/');
  return std::none_of(parts.begin(), parts.end(),
                      [](std::string_view part) { return part.empty() || part == ".."; });
}

Result<std::vector<ObjectRef>> ReadBackupList(const std::string& folder) {
  const auto text = ReadFile(ListPath(folder), kGiB);
  if (!text && (text.error().system_code == ENOENT || text.error().system_code == ENOTDIR)) {
    return Fail(
        "{} has no SHA256SUMS, so it is not a finished backup; name a folder that `jankbox-server backup` "
        "wrote",
        Printable(folder));
  }
  if (!text) return text.error();
  std::vector<ObjectRef> files;
  for (const std::string_view line : Split(WithoutByteOrderMark(*text), '\n')) {
    if (Trim(line) == kListEnd) return files;
    const std::vector<std::string_view> words = Words(line);
    if (words.empty()) continue;
    if (words.size() != 2 || words[0].size() != kHashDigits || !StaysInside(words[1])) {
      return Fail("{} has the damaged line {}; use another backup", ListPath(folder), Quoted(line));
    }
    files.push_back({std::string(words[1]), Lowercase(words[0])});
  }
  return Fail("{} is cut short, or from a newer jankbox; use another backup, or upgrade", ListPath(folder));
}

}  // namespace

Status WriteBackupList(const std::string& folder, const std::vector<ObjectRef>& files) {
  std::string text;
  for (const ObjectRef& file : files) text += Format("{}  {}\n", file.sha256, file.key);
  return WriteFileDurably(ListPath(folder), Format("{}{}\n", text, kListEnd));
}

Result<std::vector<ObjectRef>> VerifyBackup(const std::string& folder) {
  std::vector<ObjectRef> files = JB_TRY(ReadBackupList(folder));
  for (const ObjectRef& file : files) {
    const std::string path = folder + "/" + file.key;
    const auto hash = HashOfFile(path);
    if (hash && *hash == file.sha256) continue;
    return Fail("{}; use another backup{}", hash ? Printable(path) + " is damaged" : hash.error().message,
                file.key.starts_with(kBackupStorePrefix)
                    ? ", or go without this file by removing its line from SHA256SUMS"
                    : "");
  }
  return files;
}

bool IsBackup(const std::string& folder) { return access(ListPath(folder).c_str(), F_OK) == 0; }

Result<std::string> HashOfFile(const std::string& path) { return bundle::ConsumeFile(path, HashOf); }

}  // namespace jankbox::backend
