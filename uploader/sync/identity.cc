#include "uploader/sync/identity.h"

#include <algorithm>
#include <set>

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/text.h"
#include "config/state_dir.h"
#include "uploader/folder.h"

namespace jankbox::uploader {
namespace {

constexpr std::string_view kTokenFilePrefix = "token-";
constexpr std::string_view kRevokedPrefix = "revoked ";

Result<Identity> ReadIdentityFile(const std::string& path) {
  const auto content = ReadFile(path);
  if (!content) return content.error().system_code == ENOENT ? Result<Identity>(Identity{}) : content.error();
  const bool revoked = content->starts_with(kRevokedPrefix);
  const std::string_view token = Trim(std::string_view(*content).substr(revoked ? kRevokedPrefix.size() : 0));
  return Identity{FitsInHeader(token) ? std::string(token) : "", revoked};
}

}  // namespace

bool FitsInHeader(std::string_view token) {
  return !token.empty() && token.size() <= 512 &&
         std::all_of(token.begin(), token.end(), [](char letter) { return letter > ' ' && letter <= '~'; });
}

IdentityFiles::IdentityFiles(const config::Settings& settings)
    : folder_(config::UploaderDir(settings.agent.state_dir)),
      path_(
          Format("{}/{}{}", folder_, kTokenFilePrefix, Hex(Sha256::Of(settings.upload.url)).substr(0, 16))) {}

Result<SavedIdentities> IdentityFiles::Read() const {
  const ScopedFolderOwner owner(folder_);
  SavedIdentities saved{.here = JB_TRY(ReadIdentityFile(path_))};
  std::set<std::string> seen = {"", saved.here.token};
  for (const std::string& path : JB_TRY(OtherPaths())) {
    const Result<Identity> identity = ReadIdentityFile(path);
    if (identity && seen.insert(identity->token).second) saved.elsewhere.push_back(*identity);
  }
  return saved;
}

Status IdentityFiles::Write(const Identity& identity, const std::string& replaced) const {
  const ScopedFolderOwner owner(folder_);
  const std::string content = Format("{}{}\n", identity.revoked ? kRevokedPrefix : "", identity.token);
  JB_TRY(WriteFileDurably(path_, content));
  if (replaced.empty()) return {};
  for (const std::string& path : JB_TRY(OtherPaths())) {
    if (const auto other = ReadIdentityFile(path); other && other->token == replaced)
      JB_TRY(WriteFileDurably(path, content));
  }
  return {};
}

Result<std::vector<std::string>> IdentityFiles::OtherPaths() const {
  std::vector<std::string> paths;
  const auto names = ListFolder(folder_);
  if (!names && names.error().system_code == ENOENT) return paths;
  for (const std::string& name : JB_TRY(names)) {
    std::string path = Format("{}/{}", folder_, name);
    if (name.starts_with(kTokenFilePrefix) && path != path_) paths.push_back(std::move(path));
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace jankbox::uploader
