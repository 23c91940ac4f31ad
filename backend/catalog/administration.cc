#include "backend/catalog/administration.h"

#include "analysis/fleet/request.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

Error UnknownId(std::string_view kind, const std::string& id) {
  // Someone who pastes a secret in place of an id should not have it echoed into a log.
  return {Format("there is no {0} with the id {1}; see jankbox-server {0}s list", kind,
                 Quoted(Truncated(id, 16))),
          kUnknownId};
}

}  // namespace

Result<Device> RequireDevice(Catalog& catalog, const std::string& id) {
  auto device = JB_TRY(FindDevice(catalog, ValidUtf8(id)));
  if (!device) return UnknownId("device", id);
  return std::move(*device);
}

Result<Device> SetLabels(Catalog& catalog, const Actor& actor, const std::string& device,
                         const std::vector<std::string>& labels, bool present) {
  JB_TRY(catalog.Transact([&]() -> Status {
    JB_TRY(RequireDevice(catalog, device));
    for (const std::string& text : labels) {
      const std::string label = JB_TRY(ParseLabel(text));
      if (!JB_TRY(present ? AddLabel(catalog, device, label) : RemoveLabel(catalog, device, label))) continue;
      JB_TRY(RecordAction(catalog, actor, present ? "device.label" : "device.unlabel", device, label));
    }
    return {};
  }));
  return RequireDevice(catalog, device);
}

Result<Device> SetRevoked(Catalog& catalog, const Actor& actor, const std::string& device, bool revoked) {
  JB_TRY(catalog.Transact([&]() -> Status {
    if (JB_TRY(RequireDevice(catalog, device)).revoked.has_value() == revoked) return {};
    if (revoked) {
      JB_TRY(RevokeToken(catalog, device, actor.now));
    } else {
      JB_TRY(ReinstateToken(catalog, device));
    }
    return RecordAction(catalog, actor, revoked ? "device.revoke" : "device.reinstate", device);
  }));
  return RequireDevice(catalog, device);
}

Result<Token> RequireToken(Catalog& catalog, const std::string& id) {
  auto token = JB_TRY(FindToken(catalog, ValidUtf8(id)));
  if (!token || token->role == Role::kDevice) return UnknownId("token", id);
  return std::move(*token);
}

Result<IssuedToken> CreateToken(Catalog& catalog, const Actor& actor, const Token& token) {
  IssuedToken issued;
  JB_TRY(catalog.Transact([&]() -> Status {
    issued = JB_TRY(IssueToken(catalog, token));
    return RecordAction(catalog, actor, "token.create", issued.id,
                        Format("role {}, name {}", RoleName(token.role), Quoted(token.name)));
  }));
  return issued;
}

Result<Token> ExpireToken(Catalog& catalog, const Actor& actor, const std::string& id,
                          std::optional<Nanos> at) {
  JB_TRY(catalog.Transact([&]() -> Status {
    if (JB_TRY(RequireToken(catalog, id)).expires == at) return {};
    JB_TRY(SetTokenExpiry(catalog, id, at));
    return RecordAction(catalog, actor, "token.expire", id, at ? fleet::FormatTimestamp(*at) : "never");
  }));
  return RequireToken(catalog, id);
}

Result<int64_t> RevokeTokenAndDevices(Catalog& catalog, const Actor& actor, const std::string& id,
                                      bool and_devices) {
  int64_t devices = 0;
  JB_TRY(catalog.Transact([&]() -> Status {
    JB_TRY(RequireToken(catalog, id));
    const bool changed = JB_TRY(RevokeToken(catalog, id, actor.now));
    devices = and_devices ? JB_TRY(RevokeDevicesEnrolledBy(catalog, id, actor.now)) : 0;
    if (!changed && devices == 0) return {};
    return RecordAction(catalog, actor, "token.revoke", id,
                        and_devices ? Format("devices: {}", devices) : "");
  }));
  return devices;
}

}  // namespace jankbox::backend
