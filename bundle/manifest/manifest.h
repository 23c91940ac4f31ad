// manifest.json, as docs/reference/bundle-format.md specifies it. Text in it is final: whoever fills it in
// has already anonymized it. Empty text and zero ids are written as null, and null is read as those.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "base/units.h"
#include "bundle/streams/schema.h"
#include "events/system_spec.h"
#include "events/window.h"

namespace jankbox::bundle {

inline constexpr int kFormatVersion = 1;
inline constexpr int kIoTracerSchemaVersion = 3;
inline constexpr std::string_view kManifestName = "manifest.json";
inline constexpr std::string_view kReplayLogName = "replay_log/log.zst";
inline constexpr uint64_t kMaxReplayLogBytes = kGiB;
inline constexpr size_t kMaxJsonBytes = 2 * kMiB;

// An events::Glitch, in the bundle's terms.
struct Trigger {
  OpenEnum<events::GlitchKind> kind;
  Nanos at = 0;
  Nanos start = 0;
  Nanos end = 0;
  bool ongoing = false;
  std::string app;
  std::string app_version;
  uint32_t client = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t frame = 0;
  Nanos budget = 0;
  std::string device;  // major:minor
  std::string device_name;
  std::string note;
  std::string signal;
};

// The reasons for a gap. A kKernelGap affects no event from an app.
inline constexpr std::string_view kNotRecordingGap = "not_recording";
inline constexpr std::string_view kPoolGap = "pool";
inline constexpr std::string_view kKernelGap = "kernel_overrun";
inline constexpr std::string_view kDamageGap = "damaged_blocks";

// A part of the window from which events may be missing.
struct Gap {
  Nanos begin = 0;
  Nanos end = 0;
  std::string reason;
};

// What the manifest says of a stream's files.
struct StreamContents {
  std::vector<std::string> columns;
  uint64_t rows = 0;
  uint64_t files = 0;
  std::vector<std::string> types;  // One for each column, in a parsed manifest. Any text.
};

// Whether the replay stream can be replayed. With no recorded program, all of it is zero or empty.
struct ReplayContents {
  uint64_t log_bytes = 0;  // Once decompressed. If not zero, the bundle holds raw user data.
  uint32_t pid = 0;        // Whose log it is.
  std::string trace_only;  // Why there is no log, as a clause.
};

// An events::Panic, in the bundle's terms.
struct PanicContents {
  OpenEnum<events::PanicKind> kind;
  std::vector<std::string> functions;
};

// In a parsed manifest, no moment or duration is negative or past kNever, so their sums do not overflow.
struct Manifest {
  std::string id;
  std::string machine_id;
  std::string boot_id;
  std::string build;
  std::string model;
  std::string platform;
  std::string collector;
  uint32_t agent_pid = 0;
  std::vector<std::string> events_enabled;
  std::map<std::string, std::string> device_names;  // By major:minor.

  Nanos mono_to_real_offset = 0;
  Nanos begin = 0;
  Nanos end = 0;
  Nanos complete_since = 0;
  std::vector<Gap> gaps;
  events::Counts lost;
  std::vector<std::string> missing;
  std::vector<uint32_t> thinned_threads;

  std::vector<Trigger> triggers;
  std::map<std::string, std::optional<Nanos>> thresholds;  // By trigger kind; nothing means "off".
  events::Totals totals;

  bool anonymized = false;
  bool fleet_key = false;
  std::string key_id;
  ReplayContents replay;
  std::optional<PanicContents> panic;

  std::map<std::string, StreamContents, std::less<>> streams;
};

// Each of `schemas` must be in manifest.streams.
std::string EncodeManifest(const Manifest& manifest, std::span<const StreamSchema* const> schemas);

// These two accept any bytes, up to kMaxJsonBytes.
Result<Manifest> ParseManifest(std::string_view text);
Status CheckJsonObject(std::string_view file_name, std::string_view text);

// Returns the four files of system_spec/, by their names in the bundle. It does not anonymize `spec`.
std::map<std::string, std::string> EncodeSpecFiles(const events::SystemSpec& spec);

// Formats a device number in the kernel's form as "major:minor".
std::string DeviceText(uint32_t device);

}  // namespace jankbox::bundle
