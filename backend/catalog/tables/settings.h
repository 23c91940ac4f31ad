// What the server tells devices to do. Every change, to any scope, makes the next version of the whole.
// A device's own values win over its labels', and those over the fleet's; between labels the later change
// wins.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backend/catalog/tables/audit.h"
#include "backend/catalog/tables/devices.h"
#include "protocol/helper_messages.h"

namespace jankbox::backend {

extern const char* const kSettingsTables;

// How long a device may take to come and hear that it should capture.
inline constexpr Nanos kCaptureRequestLifetime = kDay;

// At most one is set. Neither means the fleet.
struct SettingsScope {
  std::string label;
  std::string device;

  std::string Name() const;  // "fleet", "label:NAME" or "device:ID".
};

struct ScopedSetting {
  std::string scope;
  std::string key;
  std::string value;
  int64_t version = 0;  // That set it.
};

struct SettingsVersion {
  int64_t version = 0;
  Actor actor;
  std::string scope;
  std::string change;
};

struct Rollout {
  int64_t devices = 0;  // Those that are not revoked.
  int64_t applied = 0;  // Of them, those that last reported the latest version.
  int64_t refusing = 0;
};

using SettingChanges = std::map<std::string, std::optional<std::string>>;  // By key; nothing unsets.

// Makes all of the changes, audited, or none: an invalid one is a usage error. Returns the new version,
// or nothing if the settings were like that already.
Result<std::optional<int64_t>> ChangeSettings(Catalog& catalog, const Actor& actor,
                                              const SettingsScope& scope, const SettingChanges& changes);
// Returns the new version.
Result<int64_t> RequestCapture(Catalog& catalog, const Actor& actor, const SettingsScope& scope,
                               const std::string& note);

Result<int64_t> LatestSettingsVersion(Catalog& catalog);
Result<std::vector<ScopedSetting>> ListSettings(Catalog& catalog);
// The values that win for the device, by key.
Result<std::vector<ScopedSetting>> SettingsFor(Catalog& catalog, const Device& device);
// The latest that were made since it enrolled and have not lapsed. The device knows which it has done.
Result<std::vector<protocol::CaptureRequest>> CaptureRequestsFor(Catalog& catalog, const Device& device,
                                                                 Nanos now);
// Newest first. An empty scope means all.
Result<std::vector<SettingsVersion>> ListSettingsVersions(Catalog& catalog, const std::string& scope,
                                                          size_t limit);
Result<Rollout> CountRollout(Catalog& catalog);

}  // namespace jankbox::backend
