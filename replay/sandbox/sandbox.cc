#include "replay/sandbox/sandbox.h"

#include <poll.h>
#include <pwd.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <termios.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "base/fd.h"
#include "base/files.h"
#include "base/result.h"
#include "base/text.h"
#include "replay/sandbox/launch.h"
#include "replay/sandbox/process_tree.h"

namespace jankbox::replay {
namespace {

// A pseudo-terminal for the sandbox. While it exists, our own terminal is raw, so every key passes through.
class InnerTerminal {
 public:
  // Stdin must be a terminal.
  static Result<std::unique_ptr<InnerTerminal>> Open();
  ~InnerTerminal();

  int our_end() const { return our_end_.get(); }
  Fd TakeInnerEnd() { return std::move(inner_end_); }
  // Passes on what has been typed. Returns false once stdin has ended.
  bool ForwardKeys() const;
  void CopySize() const;

 private:
  InnerTerminal() = default;

  Fd our_end_;
  Fd inner_end_;
  termios original_{};
};

Result<std::unique_ptr<InnerTerminal>> InnerTerminal::Open() {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  termios modes{};
  if (tcgetattr(STDIN_FILENO, &modes) != 0) return FailErrno("cannot read the terminal's modes");
  std::unique_ptr<InnerTerminal> terminal(new InnerTerminal());
  terminal->original_ = modes;
  terminal->our_end_ = Fd(posix_openpt(kFlags | O_NONBLOCK));
  if (terminal->our_end_ && unlockpt(terminal->our_end()) == 0)
    terminal->inner_end_ = Fd(ioctl(terminal->our_end(), TIOCGPTPEER, kFlags));
  if (!terminal->inner_end_) return FailErrno("cannot make a terminal for the sandbox");
  tcsetattr(terminal->inner_end_.get(), TCSANOW, &modes);
  terminal->CopySize();
  cfmakeraw(&modes);
  tcsetattr(STDIN_FILENO, TCSADRAIN, &modes);
  return terminal;
}

InnerTerminal::~InnerTerminal() { tcsetattr(STDIN_FILENO, TCSADRAIN, &original_); }

bool InnerTerminal::ForwardKeys() const {
  char keys[1024];
  const ssize_t count = read(STDIN_FILENO, keys, sizeof keys);
  if (count <= 0) return count < 0 && errno == EINTR;
  // A full terminal drops keys, as a real one does.
  (void)WriteAll(our_end(), {keys, static_cast<size_t>(count)});
  return true;
}

void InnerTerminal::CopySize() const {
  winsize size{};
  if (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0) ioctl(our_end(), TIOCSWINSZ, &size);
}

using SandboxEnd = SandboxOutcome::End;

constexpr Nanos kLimitCheckInterval = 50 * kMillisecond;
constexpr size_t kKeptStderrBytes = 1024;

// Relays one sandbox's output, and holds it to its limits.
class SandboxSupervisor {
 public:
  explicit SandboxSupervisor(const SandboxSpec& spec) : spec_(spec) {}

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
    if (watched[0].revents != 0) Forward(STDOUT_FILENO, ReadSome(outputs_[0]));
    if (watched[1].revents != 0) Forward(STDERR_FILENO, ReadSome(outputs_[1]));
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

  void Forward(int stream, std::string_view bytes) {
    const uint64_t room = spec_.limits.output_bytes - output_bytes_;
    if (bytes.size() > room) {
      outcome_.end = SandboxEnd::kTooMuchOutput;
      bytes = bytes.substr(0, room);
    }
    if (bytes.empty()) return;
    output_bytes_ += bytes.size();
    if (stream == STDERR_FILENO || terminal_)
      stderr_start_ += bytes.substr(0, kKeptStderrBytes - stderr_start_.size());
    if (spec_.on_output) {
      spec_.on_output(stream, bytes);
    } else if (!WriteAll(stream, bytes)) {
      outcome_.end = SandboxEnd::kStopped;
    }
  }

  void CheckLimits(const ProcessTree::Usage& usage, Nanos deadline) {
    if (terminal_) terminal_->CopySize();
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
    const std::string first_line = Printable(Trim(Split(stderr_start_, '\n')[0]));
    const bool lacks_namespaces =
        first_line.find("namespace") != std::string::npos || first_line.find("uid map") != std::string::npos;
    return Fail("cannot start {} in the sandbox: {}{}", Quoted(spec_.command[0]), first_line,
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
  std::string stderr_start_;  // The start of stderr, where bubblewrap says why it failed.
  SandboxOutcome outcome_;
};

}  // namespace

Result<SandboxOutcome> RunInSandbox(const SandboxSpec& spec) {
  if (spec.command.empty()) return Fail("there is no command to run in the sandbox");
  return SandboxSupervisor(spec).Run();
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
