#include "agent/sources/device/android_tool.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/clock.h"
#include "base/files.h"
#include "base/spawn.h"
#include "base/text.h"

namespace jankbox::agent {

Result<std::string> RunAndroidTool(const std::vector<std::string>& command) {
  constexpr Nanos kPatience = kMinute;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return FailErrno("cannot make a pipe");
  const Fd output(ends[0]);
  Fd childs_end(ends[1]);
  SpawnOptions options;
  options.descriptors[STDOUT_FILENO] = childs_end.get();
  const pid_t pid = JB_TRY(Spawn(command, options));
  childs_end.Reset();

  // These print less than a pipe holds, so they can end before anything is read.
  pollfd closed{.fd = output.get(), .events = 0};
  if (poll(&closed, 1, kPatience / kMillisecond) == 0) kill(pid, SIGKILL);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid || status != 0)
    return Fail("{} failed", Join(command, " "));
  const std::string printed = JB_TRY(ReadAll(output.get(), 64 * kKiB));
  return std::string(Trim(printed));
}

}  // namespace jankbox::agent
