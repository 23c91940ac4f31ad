// Runs a program in bubblewrap, as every replay must: a log is hostile input to the program that reads it.
//
// Inside there is no network and no other process. The program sees /usr and the loader's folders
// read-only, a private /proc, /dev, /tmp and /dev/shm, and only what the caller adds. It has no capabilities,
// no environment but the one given and PWD, and address randomization is off. It can make only the system
// calls in system_call_filter.cc.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/result.h"
#include "base/units.h"

namespace jankbox::replay {

struct SandboxLimits {
  Nanos time = 5 * kMinute;  // kNever for a debugger.
  // The resident memory of all its processes, checked a few times a second. Address space is not limited,
  // since ASan and TSan reserve terabytes of it.
  uint64_t memory_bytes = 2 * kGiB;
  uint64_t output_bytes = kGiB;     // Of stdout and stderr together.
  uint64_t tmp_bytes = 256 * kMiB;  // For each of /tmp and /dev/shm.
  uint64_t file_bytes = 4 * kGiB;   // For any one file that it writes, passed descriptors too.
  uint32_t threads = 2048;
};

struct SandboxUser {
  uid_t uid = 0;
  gid_t gid = 0;
};

// A read-only mount.
struct SandboxBind {
  std::string source;  // The sandbox's user must be able to reach it.
  std::string target;
};

// An executable copy, inside the sandbox, of what `fd` holds from its position on. It needs no path outside,
// so it works when the sandbox runs as another user. The target cannot be under /usr.
struct SandboxFile {
  int fd = -1;
  std::string target;
};

struct SandboxDescriptor {
  int outside = -1;
  int inside = -1;  // 0 replaces stdin, which is otherwise /dev/null; 1 and 2 bypass on_output and its limit.
};

struct SandboxSpec {
  std::vector<std::string> command;      // As for execvp, inside.
  std::vector<std::string> environment;  // NAME=value. LD_PRELOAD reaches the command, not bubblewrap.
  std::string working_folder = "/";      // Created empty if it does not exist inside.
  std::vector<SandboxBind> binds;
  std::vector<SandboxFile> files;
  std::vector<SandboxDescriptor> descriptors;
  std::vector<std::string> hidden;  // Folders that must stay unseen even if they lie under /usr.
  SandboxLimits limits;
  std::optional<SandboxUser> user;  // Only root can give one.

  // For a debugger: the sandbox may use ptrace, and reads our stdin. If that is a terminal, the sandbox gets
  // a terminal of its own, relayed to ours, so that Ctrl-C and job control work and it cannot type into our
  // shell.
  bool interactive = false;

  // Receives what the sandbox writes to descriptor 1 or 2. If unset, that goes to our own stdout and stderr.
  std::function<void(int stream, std::string_view bytes)> on_output;
  // Asked a few times a second; false ends the run as kStopped.
  std::function<bool()> keep_going;
};

struct SandboxOutcome {
  enum class End : uint8_t { kExited, kOutOfTime, kOutOfMemory, kTooMuchOutput, kTooManyThreads, kStopped };
  End end = End::kExited;
  int status = 0;  // For kExited, as a shell gives it: 128 + N after signal N.
};

// Returns once every process inside has been ended. Fails if the command could not be started. Any thread
// may call it.
Result<SandboxOutcome> RunInSandbox(const SandboxSpec& spec);

// Such as "it ran past its limit of 5 min".
std::string DescribeEnd(const SandboxOutcome& outcome, const SandboxLimits& limits);

// Returns the user `nobody` if this process is root, and otherwise nullopt.
std::optional<SandboxUser> UnprivilegedUser();

// Returns the path of a program in the system's own folders, which are the same inside the sandbox. The error
// names the Debian package to install.
Result<std::string> FindSystemProgram(std::string_view name, std::string_view package);

}  // namespace jankbox::replay
