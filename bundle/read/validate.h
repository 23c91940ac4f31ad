// Checks every byte of a bundle against docs/reference/bundle-format.md, in bounded memory. The bytes may be
// hostile. An error with a system_code came from the source or this machine, and says nothing about the
// bundle; an error without one means that the bundle is bad.
#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "bundle/read/byte_source.h"
#include "bundle/read/reader.h"

namespace jankbox::bundle {

// What a sound bundle claims about itself. `build`, `model` and `key_id` can be any UTF-8.
struct Summary {
  std::string id;          // 32 lower-case hex digits.
  std::string machine_id;  // 16 upper-case hex digits.
  bool anonymized = false;
  bool fleet_key = false;
  std::string key_id;
  std::string build;
  std::string model;
  std::vector<std::string> trigger_kinds;  // Each once, in order of appearance; snake_case.
  Nanos begin_wall = 0;                    // The window, since 1970, by the device's clock.
  Nanos end_wall = 0;
  bool has_payloads = false;  // It carries a replay log, which is raw user data whatever `anonymized` says.
  std::string trace_only;     // As in ReplayContents.
};

Result<Summary> Validate(ByteSource source, ReadLimits limits = {});
// Its errors begin with the path.
Result<Summary> ValidateFile(const std::string& path);

}  // namespace jankbox::bundle
