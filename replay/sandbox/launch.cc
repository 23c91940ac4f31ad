#include "replay/sandbox/launch.h"

#include <grp.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <map>

#include "base/files.h"
#include "base/memory_file.h"
#include "replay/sandbox/system_call_filter.h"

namespace jankbox::replay {
namespace {

constexpr const char* kSystemPaths[] = {
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc/alternatives", "/etc/ld.so.cache"};

// Maps each descriptor number in the child to one of our descriptors.
class DescriptorPlan {
 public:
  void Place(int outside, int inside) { outside_of_[inside] = outside; }
  std::string PlaceAnywhere(int outside) {
    int inside = 3;
    while (outside_of_.contains(inside)) ++inside;
    Place(outside, inside);
    return std::to_string(inside);
  }

  // Duplicates each descriptor above every number in use, so that placing one cannot overwrite another.
  Result<std::map<int, Fd>> Stage() const {
    std::map<int, Fd> staged;
    for (const auto& [inside, outside] : outside_of_) {
      staged[inside] = Fd(fcntl(outside, F_DUPFD_CLOEXEC, outside_of_.rbegin()->first + 1));
      if (!staged[inside]) return FailErrno("cannot pass descriptor {} into the sandbox", inside);
    }
    return staged;
  }

 private:
  std::map<int, int> outside_of_;
};

// Bubblewrap reads its options from a file, which keeps a log's environment out of the process list.
class BubblewrapOptions {
 public:
  void Add(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) {
      // A NUL inside a word would start an option of its own.
      bytes_.append(word.substr(0, word.find('\0'))).push_back('\0');
    }
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

std::string RealPath(const std::string& path) {
  char resolved[PATH_MAX];
  return realpath(path.c_str(), resolved) != nullptr ? resolved : path;
}

void AddSystemView(const SandboxSpec& spec, BubblewrapOptions& options) {
  for (const std::string path : kSystemPaths) {
    if (const std::string target = ReadLink(path); !target.empty()) {
      options.Add({"--symlink", target, path});
      continue;
    }
    options.Add({"--ro-bind-try", path, path});
    for (const std::string& folder : spec.hidden) {
      const std::string real = RealPath(folder);
      if (real.starts_with(path + "/")) options.Add({"--tmpfs", real, "--remount-ro", real});
    }
  }
  options.Add({"--proc", "/proc", "--dev", "/dev"});
  for (const char* folder : {"/tmp", "/dev/shm"})
    options.Add({"--size", std::to_string(spec.limits.tmp_bytes), "--tmpfs", folder});
}

bool IsInSystemView(std::string_view path) {
  const auto holds = [&](const std::string& top) { return path == top || path.starts_with(top + "/"); };
  return std::any_of(std::begin(kSystemPaths), std::end(kSystemPaths), holds);
}

BubblewrapOptions OptionsFor(const SandboxSpec& spec, DescriptorPlan& descriptors) {
  BubblewrapOptions options;
  options.Add({"--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"});
  options.Add({"--die-with-parent", "--new-session", "--hostname", "replay", "--clearenv"});
  AddSystemView(spec, options);
  for (const SandboxBind& bind : spec.binds) options.Add({"--ro-bind", bind.source, bind.target});
  for (const SandboxFile& file : spec.files)
    options.Add({"--perms", "0555", "--file", descriptors.PlaceAnywhere(file.fd), file.target});
  if (!IsInSystemView(spec.working_folder)) options.Add({"--dir", spec.working_folder});
  // /dev and / are made read-only, because both are held in memory with no limit on their size.
  options.Add({"--remount-ro", "/dev", "--remount-ro", "/", "--chdir", spec.working_folder});
  for (const std::string_view entry : spec.environment) {
    const size_t equals = entry.find('=');
    if (equals != 0 && equals != std::string_view::npos)
      options.Add({"--setenv", entry.substr(0, equals), entry.substr(equals + 1)});
  }
  return options;
}

void LowerLimit(decltype(RLIMIT_CORE) resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_max, most);
  setrlimit(resource, &limit);
}

[[noreturn]] void ExitWithMessage(std::string_view why) {
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, why.data(), why.size());
  _exit(1);
}

// Runs between fork and exec, in a process that may have had threads, so it must not allocate.
[[noreturn]] void ExecBubblewrap(const SandboxSpec& spec, const std::map<int, Fd>& descriptors,
                                 char* const* arguments) {
  if (close_range(3, ~0U, CLOSE_RANGE_CLOEXEC) != 0) {
    for (int fd = 3, end = static_cast<int>(sysconf(_SC_OPEN_MAX)); fd < end; ++fd)
      fcntl(fd, F_SETFD, FD_CLOEXEC);
  }
  for (const auto& [inside, staged] : descriptors) dup2(staged.get(), inside);
  for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  // If memory runs out between two checks, the kernel should take the sandbox and not its caller.
  if (const Fd score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)); score) {
    [[maybe_unused]] const ssize_t written = write(score.get(), "1000", 4);
  }
  LowerLimit(RLIMIT_CORE, 0);
  LowerLimit(RLIMIT_FSIZE, spec.limits.file_bytes);
  if (personality(personality(0xffffffff) | ADDR_NO_RANDOMIZE) < 0)
    ExitWithMessage("cannot turn address randomization off");
  if (spec.user && (setgroups(0, nullptr) != 0 || setgid(spec.user->gid) != 0 || setuid(spec.user->uid) != 0))
    ExitWithMessage("cannot change to the sandbox's user");
  char* no_environment[] = {nullptr};
  execve(arguments[0], arguments, no_environment);
  ExitWithMessage("cannot run bwrap");
}

}  // namespace

Result<std::array<Fd, 2>> MakePipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return FailErrno("cannot make a pipe");
  return std::array<Fd, 2>{Fd(ends[0]), Fd(ends[1])};
}

Result<LaunchedSandbox> LaunchSandbox(const SandboxSpec& spec, const std::array<int, 3>& standard,
                                      bool on_terminal) {
  DescriptorPlan descriptors;
  for (int number = 0; number < 3; ++number) descriptors.Place(standard[number], number);
  for (const SandboxDescriptor& passed : spec.descriptors) descriptors.Place(passed.outside, passed.inside);
  std::array<Fd, 2> status = JB_TRY(MakePipe());
  BubblewrapOptions options = OptionsFor(spec, descriptors);
  options.Add({"--json-status-fd", descriptors.PlaceAnywhere(status[1].get())});
  const Fd filter = JB_TRY(MakeSystemCallFilter(spec.interactive));
  options.Add({"--seccomp", descriptors.PlaceAnywhere(filter.get())});
  const Fd options_file = JB_TRY(MakeSealedMemoryFile("jankbox-sandbox", options.bytes()));

  std::vector<std::string> words{JB_TRY(FindSystemProgram("bwrap", "bubblewrap")), "--args",
                                 descriptors.PlaceAnywhere(options_file.get()), "--"};
  // A debugger passes the terminal between process groups, so its session must begin inside the sandbox.
  if (on_terminal) words.insert(words.end(), {JB_TRY(FindSystemProgram("setsid", "util-linux")), "-c", "-w"});
  words.insert(words.end(), spec.command.begin(), spec.command.end());
  std::vector<char*> arguments(words.size() + 1);
  std::transform(words.begin(), words.end(), arguments.begin(),
                 [](std::string& word) { return word.data(); });

  const std::map<int, Fd> staged = JB_TRY(descriptors.Stage());
  const pid_t pid = fork();
  if (pid < 0) return FailErrno("cannot start the sandbox");
  if (pid == 0) ExecBubblewrap(spec, staged, arguments.data());
  return LaunchedSandbox{pid, std::move(status[0])};
}

}  // namespace jankbox::replay
