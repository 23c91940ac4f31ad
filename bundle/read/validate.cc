#include "bundle/read/validate.h"

#include <set>

namespace jankbox::bundle {

Result<Summary> Validate(ByteSource source, ReadLimits limits) {
  Reader reader = JB_TRY(Reader::Open(std::move(source), limits));
  while (JB_TRY(reader.NextTable()) != nullptr) {
  }
  const Manifest& manifest = reader.manifest();
  Summary summary = {.id = manifest.id,
                     .machine_id = manifest.machine_id,
                     .anonymized = manifest.anonymized,
                     .fleet_key = manifest.fleet_key,
                     .key_id = manifest.key_id,
                     .build = manifest.build,
                     .model = manifest.model,
                     .begin_wall = manifest.begin + manifest.mono_to_real_offset,
                     .end_wall = manifest.end + manifest.mono_to_real_offset,
                     .has_payloads = manifest.replay.log_bytes > 0,
                     .trace_only = manifest.replay.log_bytes > 0 ? "" : manifest.replay.trace_only};
  std::set<std::string_view> kinds;
  for (const Trigger& trigger : manifest.triggers) {
    if (kinds.insert(trigger.kind.name()).second) summary.trigger_kinds.push_back(trigger.kind.name());
  }
  return summary;
}

Result<Summary> ValidateFile(const std::string& path) {
  return ConsumeFile(path, [](ByteSource source) { return Validate(std::move(source)); });
}

}  // namespace jankbox::bundle
