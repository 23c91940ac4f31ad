// What the two sides of a dual run say to each other; docs/internals/replay.md specifies it. Neither trusts
// the other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>

#include "base/wire.h"

namespace jankbox::protocol {

// In the Upgrade header. Both shims must agree on more than these messages, so any such change renames it.
inline constexpr char kDualProtocol[] = "jankbox-dual/1";
inline constexpr size_t kMaxLogPiece = 64 << 10;

struct Heartbeat {
  JB_WIRE_FIELDS()
};

// More of the log. Both texts continue those of the last piece.
struct LogPiece {
  bool serial = false;
  std::string names;
  std::string records;
  bool ends_at_record = false;
  JB_WIRE_FIELDS(serial, names, records, ends_at_record)
};

struct LogEnd {
  bool by_signal = false;
  uint8_t value = 0;  // The signal, or the exit status.
  JB_WIRE_FIELDS(by_signal, value)
};

// An EarlyCall (replay/log/dual_handover.h). The device may ignore it, since the log will have the result.
struct EarlyAsk {
  uint64_t event = 0;
  uint32_t kind = 0;
  uint32_t parameter = 0;
  JB_WIRE_FIELDS(event, kind, parameter)
};

struct EarlyAnswer {
  uint64_t event = 0;
  std::string bytes;
  JB_WIRE_FIELDS(event, bytes)
};

struct ServerOutput {
  bool is_error_stream = false;
  std::string bytes;
  JB_WIRE_FIELDS(is_error_stream, bytes)
};

// The server's last word.
struct RunVerdict {
  bool passed = false;  // It repeated the whole run, and any check found nothing.
  std::string reason;   // If not, in one line.
  std::string finding;  // In lines.
  JB_WIRE_FIELDS(passed, reason, finding)
};

using ToServer = std::variant<Heartbeat, LogPiece, LogEnd, EarlyAnswer>;
using ToDevice = std::variant<Heartbeat, ServerOutput, EarlyAsk, RunVerdict>;

}  // namespace jankbox::protocol
