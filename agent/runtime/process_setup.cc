#include "agent/runtime/process_setup.h"

#include <linux/capability.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <csignal>

namespace jankbox::agent {
namespace {

bool MayLockAnyAmount() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {};
  if (syscall(SYS_capget, &header, sets) != 0 || (sets[0].effective & 1u << CAP_IPC_LOCK) == 0) return false;
  // Inside a user namespace the capability counts for nothing, so try going past the limit.
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  if (limit.rlim_cur == RLIM_INFINITY) return true;
  const size_t size = limit.rlim_cur + getpagesize();
  void* probe = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (probe == MAP_FAILED) return false;
  const bool locked = mlock2(probe, size, MLOCK_ONFAULT) == 0;
  munmap(probe, size);
  return locked;
}

}  // namespace

void SetUpAgentProcess() {
  prctl(PR_SET_DUMPABLE, 0);
  // Each app takes a descriptor.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  // Huge pages would make each thread's stack and the heap cost megabytes.
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  mallopt(M_ARENA_MAX, 1);
  // Under a limit, locking would make later mappings and allocations fail.
  if (!MayLockAnyAmount()) return;
  mlockall(MCL_CURRENT);
  mlockall(MCL_FUTURE | MCL_ONFAULT);
}

void RaisePriority() { setpriority(PRIO_PROCESS, 0, -10); }

Result<Fd> TakeSignals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);  // If it were inherited as ignored, helpers could not be waited for.
  sigset_t handled;
  sigemptyset(&handled);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGCHLD}) sigaddset(&handled, number);
  pthread_sigmask(SIG_BLOCK, &handled, nullptr);
  Fd signals(signalfd(-1, &handled, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals) return FailErrno("cannot receive signals");
  return signals;
}

}  // namespace jankbox::agent
