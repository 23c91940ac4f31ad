// The fields of the events that an import uses, as any kernel or trace-cmd prints them. Each function takes
// any bytes, and gives nothing for what it does not understand. Views point into the text.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "events/pairing/request_pairing.h"
#include "events/records.h"

namespace jankbox::importer {

// Letters such as "D|K", or the kernel's raw number, as `trace-cmd report -r` prints it.
std::optional<events::TaskState> ParseTaskState(std::string_view text);

struct NamedThread {
  std::string_view name;
  uint32_t tid = 0;
};

struct SwitchFields {
  NamedThread prev;
  NamedThread next;
  events::TaskState prev_state{};
  uint8_t next_priority = 0;
};
std::optional<SwitchFields> ParseSwitchFields(std::string_view fields);

// "comm=NAME pid=TID ...", or trace-cmd's "NAME:TID [PRIORITY] ...".
std::optional<NamedThread> ParseThreadFields(std::string_view fields);

struct BlockFields {
  events::BlockEvent event;                // With no time.
  std::optional<std::string_view> detail;  // What the last brackets hold: a thread's name, or an error.
};
std::optional<BlockFields> ParseBlockFields(std::string_view fields);

// The number after the last "KEY=", "KEY " or "KEY = " that begins a word.
std::optional<int64_t> NumberField(std::string_view fields, std::string_view key, int base = 10);
// The text between `key` and the last `next_key`. Both end with their "=".
std::optional<std::string_view> TextField(std::string_view fields, std::string_view key,
                                          std::string_view next_key);
// ext4's "dev 8,13", or f2fs's "dev = (7,0)", at the start.
std::optional<uint32_t> FileDeviceField(std::string_view fields);

}  // namespace jankbox::importer
