// What a bundle may say of a kernel's panic. The kernel's own messages can hold any text, so none is kept.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/enum_names.h"
#include "base/wire.h"

namespace jankbox::events {

enum class PanicKind : uint8_t {
  kOther,
  kOops,
  kHungTask,
  kSoftLockup,
  kHardLockup,
  kRcuStall,
  kWatchdog,
  kOutOfMemory,
  kInitDied,
  kHardwareError,
  kSysrq,
};
JB_ENUM_NAMES(PanicKind, "other", "oops", "hung_task", "soft_lockup", "hard_lockup", "rcu_stall", "watchdog",
              "out_of_memory", "init_died", "hardware_error", "sysrq")

struct Panic {
  PanicKind kind{};
  std::vector<std::string> functions;  // Innermost first.
  JB_WIRE_FIELDS(kind, functions)
};

}  // namespace jankbox::events
