#include "replay/checks/checked_run.h"

#include <algorithm>

#include "base/files.h"
#include "base/memory_file.h"
#include "replay/checks/reports.h"
#include "replay/checks/symbolizer.h"

namespace jankbox::replay {
namespace {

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
