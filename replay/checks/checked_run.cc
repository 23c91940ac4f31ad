#include "replay/checks/checked_run.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/files.h"
#include "base/memory_file.h"
#include "base/text.h"
#include "replay/checks/finding.h"
#include "replay/checks/reports.h"
#include "replay/sandbox/sandbox.h"

namespace jankbox::replay {
namespace {

constexpr size_t kMaxModules = 32;

// For each offset in a module, its frames: one for each level of inlining, innermost first.
using ResolvedOffsets = std::map<uint64_t, std::vector<StackFrame>>;

// "FILE:LINE", perhaps followed by " (discriminator N)". What is not known is "??" or "?".
void ReadLocation(std::string_view location, StackFrame& frame) {
  location = location.substr(0, location.find(" (discriminator"));
  const size_t colon = location.rfind(':');
  if (colon == std::string_view::npos) return;
  frame.line = ParseNumber<uint32_t>(location.substr(colon + 1)).value_or(0);
  if (frame.line != 0) frame.file = Truncated(location.substr(0, colon), kMaxReportLine);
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
      ReadLocation(lines[++at], frame);
    }
  }
}

Status ResolveModule(const std::string& module, ResolvedOffsets& offsets, const SandboxSpec& replay_spec) {
  std::string output;
  SandboxSpec spec{
      .command = {JB_TRY(FindSystemProgram("addr2line", "binutils")), "--addresses", "--functions",
                  "--inlines", "--demangle", "--exe=" + module},
      .binds = replay_spec.binds,
      .files = replay_spec.files,
      .hidden = replay_spec.hidden,
      .limits = {.memory_bytes = std::max(replay_spec.limits.memory_bytes, kGiB), .output_bytes = 16 * kMiB},
      .user = replay_spec.user,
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

// Adds functions, files and lines to the frames that have only an offset, and a frame for each inlined call.
// A report can name any path, so addr2line runs in a sandbox that sees only what the replay saw.
Status Symbolize(std::vector<Finding>& findings, const SandboxSpec& replay_spec) {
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
  for (auto& [module, offsets] : modules) JB_TRY(ResolveModule(module, offsets, replay_spec));
  for (Finding& finding : findings) {
    for (FindingStack& stack : finding.stacks) ReplaceFrames(stack, modules);
  }
  return {};
}

constexpr size_t kMaxReportBytes = 4 * kMiB;
constexpr int kMemcheckReportFd = 199;

// Symbolizing inside the process would start programs and read files, which a replay cannot do. The shim is
// loaded ahead of ASan on purpose. A replay stops in mid-run, so leaks and running threads are no faults.
void AddSanitizerOptions(std::vector<std::string>& environment, bool stop_at_finding) {
  const char* halt = stop_at_finding ? ":halt_on_error=1" : "";
  const std::string shared = Format("symbolize=0:color=never:stack_trace_format='{}'", kSanitizerFrameFormat);
  const std::string options[] = {
      Format("ASAN_OPTIONS={}:verify_asan_link_order=0:detect_leaks=0:print_legend=0", shared),
      Format("UBSAN_OPTIONS={}:print_stacktrace=1{}", shared, halt),
      Format("TSAN_OPTIONS={}:exitcode=0:report_thread_leaks=0:atexit_sleep_ms=0{}", shared, halt)};
  environment.insert(environment.end(), std::begin(options), std::end(options));
}

Status WrapInMemcheck(SandboxSpec& spec, int report_fd, bool stop_at_finding) {
  if (stop_at_finding)
    spec.command.insert(spec.command.begin(), {"--exit-on-first-error=yes", "--error-exitcode=1"});
  const std::string words[] = {JB_TRY(FindSystemProgram("valgrind", "valgrind")),
                               "--tool=memcheck",
                               "--command-line-only=yes",
                               "--quiet",
                               "--vgdb=no",
                               "--fair-sched=yes",
                               "--show-leak-kinds=none",
                               "--errors-for-leak-kinds=none",
                               "--xml=yes",
                               Format("--xml-fd={}", kMemcheckReportFd),
                               Format("--num-callers={}", kMaxStackFrames)};
  spec.command.insert(spec.command.begin(), std::begin(words), std::end(words));
  spec.descriptors.push_back({report_fd, kMemcheckReportFd});
  return {};
}

std::string ReadStartOf(int fd) {
  std::string bytes(kMaxReportBytes, '\0');
  bytes.resize(std::max<ssize_t>(pread(fd, bytes.data(), bytes.size(), 0), 0));
  return bytes;
}

}  // namespace

Result<SandboxOutcome> RunChecked(const SandboxSpec& spec, bool under_memcheck,
                                  std::vector<Finding>& findings, bool stop_at_finding) {
  SandboxSpec checked = spec;
  // The file has a fixed size, since the sandbox could otherwise grow it past its memory limit.
  const Fd report = JB_TRY(MakeFixedMemoryFile("jankbox-memcheck", kMaxReportBytes));
  AddSanitizerOptions(checked.environment, stop_at_finding);
  if (under_memcheck) JB_TRY(WrapInMemcheck(checked, report.get(), stop_at_finding));
  std::string errors;
  checked.on_output = [&](int stream, std::string_view bytes) {
    if (stream != STDERR_FILENO) return spec.on_output(stream, bytes);
    errors += bytes.substr(0, kMaxReportBytes - errors.size());
  };
  const SandboxOutcome outcome = JB_TRY(RunInSandbox(checked));
  findings = under_memcheck ? ReadMemcheckXml(ReadStartOf(report.get())) : ReadSanitizerReports(errors);
  if (!errors.empty() && (under_memcheck || findings.empty())) spec.on_output(STDERR_FILENO, errors);
  JB_TRY(Symbolize(findings, spec));
  LocateFindings(findings);
  return outcome;
}

}  // namespace jankbox::replay
