// Reads the JSON files that describe an io-tracer session, whose keys differ between its tracers. Only known
// keys are copied, since the others hold host names and addresses.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "events/glitch.h"
#include "events/system_spec.h"

namespace jankbox::importer {

struct SessionMetadata {
  bool has_manifest = false;
  std::optional<Nanos> mono_to_real_offset;  // It is set only if a manifest could hold it.
  std::string machine_id;                    // No text in this struct is pseudonymized yet.
  std::string platform;                      // This is one of a fixed list, so it may stay clear.

  // From `jankbox record`.
  std::string key_id;  // Not empty if its text is already anonymized.
  bool fleet_key = false;
  std::string build;
  std::string model;
  events::Counts lost;

  events::SystemSpec spec;
  std::set<std::string> spec_files;  // Those that were read, as a bundle names them.

  // Whether a file of this name, less its folder, is one to give to Read.
  static bool Wants(std::string_view file_name);
  // Takes any bytes. False if they are not a JSON object.
  bool Read(std::string_view file_name, std::string_view text);
};

}  // namespace jankbox::importer
