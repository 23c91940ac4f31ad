// The server's side of a dual run, from the upgrade to the end of the connection.
#pragma once

#include <cstdint>

#include "base/byte_link.h"
#include "replay/runner/replay.h"

namespace jankbox::replay {

struct ServerRunOptions {
  ReplayOptions replay;  // The executable, its check, and the sandbox.
  bool verify = false;   // If set, the replay never runs ahead of the log, and stops at the first finding.
  uint64_t max_log_bytes = 0;
};

// Blocks for little longer than the sandbox's time limit, and returns soon after the link has closed. Returns
// one word for the outcome: passed, finding, limit, diverged, failed, or left if the device disconnected
// first.
const char* ServeDualRun(ByteLink& link, const ServerRunOptions& options);

}  // namespace jankbox::replay
