// The messages between the device and the server in a dual run; docs/internals/replay.md specifies them.
// Neither side trusts the other.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>

#include "base/wire.h"

namespace jankbox::protocol {

// The value of the Upgrade header. The two shims must agree on more than these messages, so change the
// version whenever they would not.
inline constexpr char kDualProtocol[] = "jankbox-dual/1";
inline constexpr size_t kMaxLogPiece = 64 << 10;

struct Heartbeat {
  JB_WIRE_FIELDS()
};

// The next part of the log. `names` and `records` continue those of the previous piece.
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

// Asks the device to perform an EarlyCall (replay/log/dual_interface.h). The device may ignore the request,
// since the log will have the result.
struct EarlyRequest {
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

// The server's final message.
struct RunVerdict {
  bool passed = false;  // The server replayed the whole run, and no checker found anything.
  std::string reason;   // Why the run did not pass, in one line.
  std::string finding;  // The checker's report, in several lines.
  JB_WIRE_FIELDS(passed, reason, finding)
};

using ToServer = std::variant<Heartbeat, LogPiece, LogEnd, EarlyAnswer>;
using ToDevice = std::variant<Heartbeat, ServerOutput, EarlyRequest, RunVerdict>;

}  // namespace jankbox::protocol
