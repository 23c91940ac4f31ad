#include "uploader/helpers/confine.h"

#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "uploader/folder.h"

namespace jankbox::uploader {
namespace {

Status LowerPriority() {
  constexpr int kNice = 10;
  const sched_param ordinary{};
  const int policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
  if (((policy == SCHED_FIFO || policy == SCHED_RR) && sched_setscheduler(0, SCHED_OTHER, &ordinary) != 0) ||
      setpriority(PRIO_PROCESS, 0, std::max(kNice, getpriority(PRIO_PROCESS, 0))) != 0) {
    return FailErrno("cannot lower the helper's priority");
  }
  // Use the lowest best-effort I/O level, because the idle class could starve on exactly the busy devices
  // that matter. If a sandbox forbids the call, the kernel derives a low level from the nice value.
  constexpr int kThisProcess = 1;
  constexpr int kLowestBestEffort = (2 << 13) | 7;
  syscall(SYS_ioprio_set, kThisProcess, 0, kLowestBestEffort);
  return {};
}

Status EmptyBoundingSet() {
  for (int capability = 0; prctl(PR_CAPBSET_READ, capability, 0, 0, 0) >= 0; ++capability) {
    // Dropping needs CAP_SETPCAP. A process without it cannot use the bounding set once no_new_privs is on.
    if (prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) != 0 && errno != EPERM) {
      return FailErrno("cannot empty the helper's bounding set");
    }
  }
  return {};
}

Status SwitchUser(const std::string& name) {
  const Account account = JB_TRY(FindHelperUser(name));
  if (account.user == geteuid()) return {};
  if (setgroups(0, nullptr) != 0 || setresgid(account.group, account.group, account.group) != 0 ||
      setresuid(account.user, account.user, account.user) != 0) {
    Error error = FailErrno("cannot switch to the user {}", name);
    error.message += "; run the agent as root, or clear agent.helper_user";
    return error;
  }
  return {};
}

// Emptying the permitted set also empties the ambient set.
Status DropCapabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};
  if (syscall(SYS_capset, &header, none) != 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) {
    return FailErrno("cannot drop the helper's capabilities");
  }
  return {};
}

Status ForbidCoreDumps() {
  const rlimit none{0, 0};
  if (setrlimit(RLIMIT_CORE, &none) != 0 || prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) != 0) {
    return FailErrno("cannot turn off the helper's core dumps");
  }
  return {};
}

}  // namespace

Status Confine(const std::string& helper_user) {
  JB_TRY(ForbidCoreDumps());
  JB_TRY(LowerPriority());
  JB_TRY(EmptyBoundingSet());
  if (!helper_user.empty()) JB_TRY(SwitchUser(helper_user));
  JB_TRY(DropCapabilities());
  // A change of user resets the dumpable flag to the system's default.
  return ForbidCoreDumps();
}

}  // namespace jankbox::uploader
