#include "agent/sources/proc/exit_status.h"

#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/sources/proc/proc_stat.h"
#include "base/format.h"

namespace jankbox::agent {
namespace {

// This is struct pidfd_info of <linux/pidfd.h>, which the headers of older systems lack.
struct PidfdInfo {
  static constexpr uint64_t kExit = 1 << 3;
  uint64_t mask = kExit;
  uint64_t cgroup = 0;
  uint32_t ids[11] = {};
  int32_t exit_code = 0;
};

}  // namespace

ExitStatus::ExitStatus(uint32_t pid) : pid_(pid), pidfd_(static_cast<int>(syscall(SYS_pidfd_open, pid, 0))) {}

int ExitStatus::FatalSignal() const {
  // /proc has the status until the parent collects the process, and the descriptor has it from then on.
  const std::optional<ProcStat> stat = ReadProcStat(Format("/proc/{}", pid_));
  // For a process that a debugger has stopped, the field holds the signal that stopped it.
  int status = stat && stat->state != 't' ? stat->exit_status : 0;
  PidfdInfo info;
  if (ioctl(pidfd_.get(), _IOWR(0xFF, 11, PidfdInfo), &info) == 0 && (info.mask & PidfdInfo::kExit) != 0)
    status = info.exit_code;
  return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
}

}  // namespace jankbox::agent
