// Tokens are 256 random bits, so a plain SHA-256 keeps them safe in the catalog, and a look-up by hash leaks
// nothing through its timing.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "backend/catalog/catalog.h"

namespace jankbox::backend {

extern const char* const kTokenTables;

// Who a caller is, and who may call a route. An admin may do all that a viewer may.
enum class Role { kAnyone, kEnroller, kDevice, kViewer, kAdmin };
std::string RoleName(Role role);
std::optional<Role> RoleNamed(std::string_view name);

struct Token {
  std::string id;  // No secret. A device's token has the device's id.
  Role role{};
  std::string name;                 // Whose it is, or what it is for.
  std::vector<std::string> labels;  // For the devices that enrol with it.
  Nanos created = 0;
  std::optional<Nanos> expires;
  std::optional<Nanos> revoked;

  bool ExpiredAt(Nanos now) const { return expires && *expires <= now; }
};

struct IssuedToken {
  std::string id;
  std::string secret;  // Nothing keeps it but the one to whom it is given.
};

// What the catalog stores in place of a token's or a session's secret.
std::string SecretHash(std::string_view secret);

// Ignores token.id, and chooses a new one.
Result<IssuedToken> IssueToken(Catalog& catalog, const Token& token);
Result<std::optional<Token>> FindToken(Catalog& catalog, const std::string& id);
Result<std::optional<Token>> FindTokenBySecret(Catalog& catalog, std::string_view secret);
// All but devices' tokens, oldest first.
Result<std::vector<Token>> ListTokens(Catalog& catalog);

Status SetTokenExpiry(Catalog& catalog, const std::string& id, std::optional<Nanos> expires);
// False if it was revoked already.
Result<bool> RevokeToken(Catalog& catalog, const std::string& id, Nanos now);
Status ReinstateToken(Catalog& catalog, const std::string& id);

}  // namespace jankbox::backend
