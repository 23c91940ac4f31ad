#include "replay/sandbox/sandbox.h"

#include <poll.h>
#include <pwd.h>
#include <sys/wait.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "replay/sandbox/launch.h"
#include "replay/sandbox/process_tree.h"
#include "replay/sandbox/terminal.h"

namespace jankbox::replay {
namespace {

using SandboxEnd = SandboxOutcome::End;

constexpr Nanos kLimitCheckInterval = 50 * kMillisecond;
constexpr size_t kKeptComplaintBytes = 1024;

// Relays one sandbox's output, and holds it to its limits.
class Warden {
 public:
  explicit Warden(const SandboxSpec& spec) : spec_(spec) {}

  Result<SandboxOutcome> Run() {
    JB_TRY(spec_.interactive && isatty(STDIN_FILENO) != 0 ? LaunchOnTerminal() : LaunchOnPipes());
    ProcessTree tree(sandbox_.pid);
    const Nanos deadline = MonoNow() + spec_.limits.time;
    Nanos check_at = MonoNow() + kLimitCheckInterval;
    while (sandbox_.status && outcome_.end == SandboxEnd::kExited) {
      Relay(MillisecondsUntil(check_at));
      if (MonoNow() < check_at) continue;
      CheckLimits(tree.Measure(), deadline);
      check_at = MonoNow() + kLimitCheckInterval;
    }
    if (outcome_.end != SandboxEnd::kExited) tree.Kill();
    int status = 0;
    while (waitpid(sandbox_.pid, &status, 0) < 0 && errno == EINTR) {
    }
    while (outcome_.end == SandboxEnd::kExited && Relay(0)) {
    }
    outcome_.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    if (outcome_.end != SandboxEnd::kExited || status_text_.find("exit-code") != std::string::npos)
      return outcome_;
    if (WIFSIGNALED(status))
      return Fail("the sandbox was ended from outside, by signal {}", WTERMSIG(status));
    return StartFailure();
  }

 private:
  Status LaunchOnPipes() {
    const Fd nothing = JB_TRY(OpenFile("/dev/null", O_RDONLY));
    std::array<Fd, 2> out = JB_TRY(MakePipe());
    std::array<Fd, 2> errors = JB_TRY(MakePipe());
    const int input = spec_.interactive ? STDIN_FILENO : nothing.get();
    sandbox_ = JB_TRY(LaunchSandbox(spec_, {input, out[1].get(), errors[1].get()}, false));
    outputs_ = {std::move(out[0]), std::move(errors[0])};
    return {};
  }

  Status LaunchOnTerminal() {
    terminal_ = JB_TRY(InnerTerminal::Open());
    const Fd inner = terminal_->TakeInnerEnd();
    outputs_[0] = Fd(fcntl(terminal_->our_end(), F_DUPFD_CLOEXEC, 0));
    sandbox_ = JB_TRY(LaunchSandbox(spec_, {inner.get(), inner.get(), inner.get()}, true));
    reads_keys_ = true;
    return {};
  }

  // Returns whether any descriptor was ready.
  bool Relay(int timeout_ms) {
    pollfd watched[] = {{outputs_[0].get(), POLLIN},
                        {outputs_[1].get(), POLLIN},
                        {sandbox_.status.get(), POLLIN},
                        {reads_keys_ && sandbox_.status ? STDIN_FILENO : -1, POLLIN}};
    if (poll(watched, std::size(watched), timeout_ms) <= 0) return false;
    if (watched[0].revents != 0) PassOn(STDOUT_FILENO, ReadSome(outputs_[0]));
    if (watched[1].revents != 0) PassOn(STDERR_FILENO, ReadSome(outputs_[1]));
    if (watched[2].revents != 0) status_text_ += ReadSome(sandbox_.status);
    if (watched[3].revents != 0) reads_keys_ = terminal_->ForwardKeys();
    return true;
  }

  // Closes `source` at its end.
  std::string_view ReadSome(Fd& source) {
    const ssize_t count = read(source.get(), buffer_.data(), buffer_.size());
    if (count == 0 || (count < 0 && errno != EINTR && errno != EAGAIN)) source.Reset();
    return {buffer_.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
  }

  void PassOn(int stream, std::string_view bytes) {
    const uint64_t room = spec_.limits.output_bytes - output_bytes_;
    if (bytes.size() > room) {
      outcome_.end = SandboxEnd::kTooMuchOutput;
      bytes = bytes.substr(0, room);
    }
    if (bytes.empty()) return;
    output_bytes_ += bytes.size();
    if (stream == STDERR_FILENO || terminal_)
      complaint_ += bytes.substr(0, kKeptComplaintBytes - complaint_.size());
    if (spec_.on_output) {
      spec_.on_output(stream, bytes);
    } else if (!WriteAll(stream, bytes)) {
      outcome_.end = SandboxEnd::kStopped;
    }
  }

  void CheckLimits(const ProcessTree::Usage& usage, Nanos deadline) {
    if (terminal_) terminal_->CopySize();
    outcome_.peak_memory_bytes = std::max(outcome_.peak_memory_bytes, usage.resident_bytes);
    if (usage.resident_bytes > spec_.limits.memory_bytes) {
      outcome_.end = SandboxEnd::kOutOfMemory;
    } else if (usage.threads > spec_.limits.threads) {
      outcome_.end = SandboxEnd::kTooManyThreads;
    } else if (MonoNow() > deadline) {
      outcome_.end = SandboxEnd::kOutOfTime;
    } else if (spec_.keep_going && !spec_.keep_going()) {
      outcome_.end = SandboxEnd::kStopped;
    }
  }

  Error StartFailure() const {
    const std::string complaint = Printable(Trim(Split(complaint_, '\n')[0]));
    const bool lacks_namespaces =
        complaint.find("namespace") != std::string::npos || complaint.find("uid map") != std::string::npos;
    return Fail("cannot start {} in the sandbox: {}{}", Quoted(spec_.command[0]), complaint,
                lacks_namespaces ? "; allow user namespaces on this machine" : "");
  }

  const SandboxSpec& spec_;
  LaunchedSandbox sandbox_;
  std::unique_ptr<InnerTerminal> terminal_;
  bool reads_keys_ = false;
  std::array<Fd, 2> outputs_;
  std::vector<char> buffer_ = std::vector<char>(64 * kKiB);
  uint64_t output_bytes_ = 0;
  std::string status_text_;
  std::string complaint_;  // The start of stderr, where bubblewrap says why it failed.
  SandboxOutcome outcome_;
};

}  // namespace

Result<SandboxOutcome> RunInSandbox(const SandboxSpec& spec) {
  if (spec.command.empty()) return Fail("there is no command to run in the sandbox");
  return Warden(spec).Run();
}

std::string DescribeEnd(const SandboxOutcome& outcome, const SandboxLimits& limits) {
  switch (outcome.end) {
    case SandboxEnd::kExited:
      return Format("it ended with status {}", outcome.status);
    case SandboxEnd::kOutOfTime:
      return Format("it ran past its limit of {}", FormatDuration(limits.time));
    case SandboxEnd::kOutOfMemory:
      return Format("it used more than its {} of memory", FormatSize(limits.memory_bytes));
    case SandboxEnd::kTooMuchOutput:
      return Format("it wrote more than its {} of output", FormatSize(limits.output_bytes));
    case SandboxEnd::kTooManyThreads:
      return Format("it started more than its {} threads", limits.threads);
    case SandboxEnd::kStopped:
      break;
  }
  return "it was stopped";
}

std::optional<SandboxUser> UnprivilegedUser() {
  if (geteuid() != 0) return std::nullopt;
  constexpr uid_t kOverflowId = 65534;
  passwd entry{};
  passwd* found = nullptr;
  char strings[4096];
  getpwnam_r("nobody", &entry, strings, sizeof strings, &found);
  return found != nullptr ? SandboxUser{entry.pw_uid, entry.pw_gid} : SandboxUser{kOverflowId, kOverflowId};
}

Result<std::string> FindSystemProgram(std::string_view name, std::string_view package) {
  for (const char* folder : {"/usr/local/bin", "/usr/bin", "/bin"}) {
    std::string path = Format("{}/{}", folder, name);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return Fail("{} is not installed; install the package {}", name, package);
}

}  // namespace jankbox::replay
