// A bug that a checker saw in a replay. Its text comes from a process that read a hostile log, so it can be
// any bytes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json/json.h"
#include "base/wire.h"

namespace jankbox::replay {

// An empty string, or line zero, means that the value is unknown.
struct StackFrame {
  std::string module;   // The executable or library.
  uint64_t offset = 0;  // Within the module. Zero from memcheck, which resolves frames by itself.
  std::string function;
  std::string file;
  uint32_t line = 0;
  JB_WIRE_FIELDS(module, offset, function, file, line)
};

struct FindingStack {
  std::string title;               // Such as "allocated by thread T0 here".
  std::vector<StackFrame> frames;  // Innermost first.
  JB_WIRE_FIELDS(title, frames)
};

struct Finding {
  std::string checker;  // memcheck, asan, ubsan or tsan.
  std::string kind;     // Such as heap-buffer-overflow, invalid-write or data-race.
  std::string message;
  // The finding's location: the innermost frame of the first stack that is in the program's own code.
  std::string function;
  std::string file;
  uint32_t line = 0;
  // The first is where it happened; others show, say, where the block was allocated.
  std::vector<FindingStack> stacks;
  JB_WIRE_FIELDS(checker, kind, message, function, file, line, stacks)
};

// Fills in each finding's location from its resolved stack, and drops findings that repeat a kind and a
// location.
void LocateFindings(std::vector<Finding>& findings);

// Returns lines that are safe to print on a terminal.
std::string FindingText(const Finding& finding);
JsonValue FindingsJson(const std::vector<Finding>& findings);

}  // namespace jankbox::replay
