#include "replay/checks/symbolizer.h"

#include <unistd.h>

#include <map>

#include "base/text.h"
#include "replay/checks/reports.h"

namespace jankbox::replay {
namespace {

constexpr size_t kMaxModules = 32;

// For each offset in a module, its frames: one for each level of inlining, innermost first.
using ResolvedOffsets = std::map<uint64_t, std::vector<StackFrame>>;

// "FILE:LINE", perhaps followed by " (discriminator N)". What is not known is "??" or "?".
void ReadPlace(std::string_view place, StackFrame& frame) {
  place = place.substr(0, place.find(" (discriminator"));
  const size_t colon = place.rfind(':');
  if (colon == std::string_view::npos) return;
  frame.line = ParseNumber<uint32_t>(place.substr(colon + 1)).value_or(0);
  if (frame.line != 0) frame.file = Truncated(place.substr(0, colon), kMaxReportLine);
}

// addr2line echoes each address, and then prints a function and a location for each level of inlining.
void ReadAddr2line(std::string_view output, const std::string& module, ResolvedOffsets& offsets) {
  const std::vector<std::string_view> lines = Split(output, '\n');
  auto current = offsets.end();
  for (size_t at = 0; at + 1 < lines.size(); ++at) {
    if (lines[at].starts_with("0x")) {
      current = offsets.find(ParseNumber<uint64_t>(lines[at].substr(2), 16).value_or(0));
    } else if (current != offsets.end()) {
      StackFrame& frame = current->second.emplace_back(StackFrame{module, current->first});
      if (lines[at] != "??") frame.function = Truncated(lines[at], kMaxReportLine);
      ReadPlace(lines[++at], frame);
    }
  }
}

Status ResolveModule(const std::string& module, ResolvedOffsets& offsets, const SandboxSpec& ran_in) {
  std::string output;
  SandboxSpec spec{
      .command = {JB_TRY(FindSystemProgram("addr2line", "binutils")), "--addresses", "--functions",
                  "--inlines", "--demangle", "--exe=" + module},
      .binds = ran_in.binds,
      .files = ran_in.files,
      .hidden = ran_in.hidden,
      .limits = {.memory_bytes = std::max(ran_in.limits.memory_bytes, kGiB), .output_bytes = 16 * kMiB},
      .user = ran_in.user,
      .on_output = [&](int stream, std::string_view bytes) {
        output += stream == STDOUT_FILENO ? bytes : "";
      }};
  for (const SandboxFile& file : spec.files) lseek(file.fd, 0, SEEK_SET);
  for (const auto& entry : offsets) spec.command.push_back(Format("{:#x}", entry.first));
  // If addr2line cannot read the module, its frames keep their offsets, which say more than an error would.
  JB_TRY(RunInSandbox(spec));
  ReadAddr2line(output, module, offsets);
  return {};
}

void ReplaceFrames(FindingStack& stack, const std::map<std::string, ResolvedOffsets>& modules) {
  std::vector<StackFrame> frames;
  for (const StackFrame& frame : stack.frames) {
    const auto module = modules.find(frame.module);
    if (frame.offset == 0 || module == modules.end() || module->second.at(frame.offset).empty()) {
      frames.push_back(frame);
    } else {
      const std::vector<StackFrame>& resolved = module->second.at(frame.offset);
      frames.insert(frames.end(), resolved.begin(), resolved.end());
    }
  }
  frames.resize(std::min(frames.size(), 2 * kMaxStackFrames));
  stack.frames = std::move(frames);
}

}  // namespace

// Adds functions, files and lines to the frames that have only an offset, and a frame for each inlined call.
// A report can name any path, so addr2line runs in a sandbox that sees only what the replay saw.
Status Symbolize(std::vector<Finding>& findings, const SandboxSpec& ran_in) {
  std::map<std::string, ResolvedOffsets> modules;
  for (const Finding& finding : findings) {
    for (const FindingStack& stack : finding.stacks) {
      for (const StackFrame& frame : stack.frames) {
        const bool has_room = modules.size() < kMaxModules || modules.contains(frame.module);
        if (frame.offset != 0 && frame.module.starts_with('/') && has_room)
          modules[frame.module][frame.offset];
      }
    }
  }
  for (auto& [module, offsets] : modules) JB_TRY(ResolveModule(module, offsets, ran_in));
  for (Finding& finding : findings) {
    for (FindingStack& stack : finding.stacks) ReplaceFrames(stack, modules);
  }
  return {};
}

}  // namespace jankbox::replay
