#include "config/state_dir.h"

#include "base/files.h"
#include "base/text.h"

namespace jankbox::config {

Result<Consent> ReadConsent(const std::string& state_dir) {
  const auto answer = ReadFile(state_dir + "/consent");
  if (!answer && answer.error().system_code == ENOENT) return Consent::kUnanswered;
  if (!answer) return answer.error();
  // A damaged answer must not count as a yes.
  return Trim(*answer) == "given" ? Consent::kGiven : Consent::kRevoked;
}

Status WriteConsent(const std::string& state_dir, Consent consent) {
  JB_TRY(MakeFolders(state_dir));
  return WriteFileDurably(state_dir + "/consent", consent == Consent::kGiven ? "given\n" : "revoked\n", 0644);
}

}  // namespace jankbox::config
