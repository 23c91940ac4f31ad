#include "uploader/sync/identity.h"

#include <algorithm>

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/text.h"
#include "config/state_dir.h"
#include "uploader/folder.h"

namespace jankbox::uploader {
namespace {

constexpr std::string_view kRevokedMark = "revoked ";

}  // namespace

bool FitsInHeader(std::string_view token) {
  return !token.empty() && token.size() <= 512 &&
         std::all_of(token.begin(), token.end(), [](char letter) { return letter > ' ' && letter <= '~'; });
}

IdentityFile::IdentityFile(const config::Settings& settings)
    : folder_(config::UploaderDir(settings.agent.state_dir)),
      path_(Format("{}/token-{}", folder_, Hex(Sha256::Of(settings.upload.url)).substr(0, 16))) {}

Result<Identity> IdentityFile::Read() const {
  const ActAsOwner owner(folder_);
  const auto content = ReadFile(path_);
  if (!content) return content.error().system_code == ENOENT ? Result<Identity>(Identity{}) : content.error();
  const bool revoked = content->starts_with(kRevokedMark);
  const std::string_view token = Trim(std::string_view(*content).substr(revoked ? kRevokedMark.size() : 0));
  return Identity{FitsInHeader(token) ? std::string(token) : "", revoked};
}

Status IdentityFile::Write(const Identity& identity) const {
  const ActAsOwner owner(folder_);
  return WriteFileDurably(path_, Format("{}{}\n", identity.revoked ? kRevokedMark : "", identity.token));
}

}  // namespace jankbox::uploader
