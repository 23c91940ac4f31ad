// One row of io-tracer's streams for each record, whether it goes into a bundle or a running session.
// Text is written as it is given, so the caller anonymizes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "bundle/write/stream_writer.h"
#include "events/records.h"

namespace jankbox::bundle {

// Zero and empty text are "not captured".
struct RowTask {
  uint32_t tid = 0;
  uint32_t pid = 0;
  uint32_t ppid = 0;
  std::string_view name;
};

inline std::optional<uint32_t> IfKnown(uint32_t id) { return id != 0 ? std::optional(id) : std::nullopt; }

// Apps can pass any bits as a time. Leaving those out lets readers do arithmetic on the rest.
inline std::optional<Nanos> IfPlausible(Nanos time) {
  return time >= 0 && time <= kNever ? std::optional(time) : std::nullopt;
}

void WriteDsRow(StreamWriter& ds, const events::Request& request, const RowTask& submitter,
                uint64_t request_id, Nanos mono);
void WriteDsPendingRow(StreamWriter& pending, const events::Request& request, const RowTask& submitter,
                       Nanos mono);
void WriteFsRow(StreamWriter& fs, const events::FileAccess& access, const RowTask& caller,
                std::string_view path, Nanos mono);
void WriteProcessRow(StreamWriter& process, const events::ProcessSample& sample, std::string_view name,
                     std::string_view command_line, Nanos mono_to_boot_offset, Nanos mono);

}  // namespace jankbox::bundle
