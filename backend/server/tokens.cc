#include "backend/server/tokens.h"

#include "base/crypto/digest.h"
#include "base/random.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

std::string TokenHash(std::string_view token) { return Hex(Sha256::Of(token)); }

// The prefix tells a person, or a scanner for leaked secrets, what kind of token it is.
IssuedToken NewToken(const char* prefix) { return {RandomHex(16), prefix + RandomHex(64)}; }

}  // namespace

Result<IssuedToken> IssueEnrolToken(Catalog& catalog, Nanos now) {
  IssuedToken issued = NewToken("jbe_");
  JB_TRY(catalog.AddEnrolToken(issued.holder, TokenHash(issued.token), now));
  return issued;
}

Result<IssuedToken> IssueDeviceToken(Catalog& catalog, const std::string& enrolled_by, Nanos now) {
  IssuedToken issued = NewToken("jbd_");
  JB_TRY(catalog.AddDevice(issued.holder, TokenHash(issued.token), enrolled_by, now));
  return issued;
}

Result<std::optional<TokenHolder>> Authenticate(Catalog& catalog, const Request& request) {
  const std::string header = request.Header("authorization");
  const std::vector<std::string_view> words = Words(header);
  if (words.size() != 2 || Lowercase(words[0]) != "bearer") return std::optional<TokenHolder>();
  return catalog.FindToken(TokenHash(words[1]));
}

}  // namespace jankbox::backend
