// The changes that operators make to devices and tokens, shared by the commands and the API. A change and its
// entry in the audit log are one transaction, and a call that changes nothing leaves no entry. An unknown id
// fails with kUnknownId.
#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <vector>

#include "backend/catalog/tables/audit.h"
#include "backend/catalog/tables/devices.h"
#include "backend/catalog/tables/tokens.h"

namespace jankbox::backend {

inline constexpr int kUnknownId = ESRCH;

Result<Device> RequireDevice(Catalog& catalog, const std::string& id);
// SetLabels and SetRevoked return the device after the change.
Result<Device> SetLabels(Catalog& catalog, const Actor& actor, const std::string& device,
                         const std::vector<std::string>& labels, bool present);
Result<Device> SetRevoked(Catalog& catalog, const Actor& actor, const std::string& device, bool revoked);

// A device's token counts as unknown.
Result<Token> RequireToken(Catalog& catalog, const std::string& id);
Result<IssuedToken> CreateToken(Catalog& catalog, const Actor& actor, const Token& token);
Result<Token> ExpireToken(Catalog& catalog, const Actor& actor, const std::string& id,
                          std::optional<Nanos> at);
// Returns how many devices it revoked: with `and_devices`, those that enrolled with the token.
Result<int64_t> RevokeTokenAndDevices(Catalog& catalog, const Actor& actor, const std::string& id,
                                      bool and_devices);

}  // namespace jankbox::backend
