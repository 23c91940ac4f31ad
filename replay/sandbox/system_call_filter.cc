#include "replay/sandbox/system_call_filter.h"

#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>

#include <array>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

#include "base/memory_file.h"
#include "base/text.h"

namespace jankbox::replay {
namespace {

// libseccomp leaves out a name that an architecture lacks, such as `open` on arm64.
//
// memfd_create and System V's and POSIX's IPC must stay out, since they hold memory that the sandbox's limit
// cannot see. So must the keyrings, which no namespace separates from those of the caller. clone3 is out
// because a filter cannot read its flags, and on ENOSYS libc uses clone.
constexpr std::string_view kAllowedCalls =
    // Descriptors.
    "read readv pread64 preadv write writev pwrite64 pwritev lseek close close_range dup dup2 dup3 fcntl "
    "pipe pipe2 poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "eventfd2 "
    // Files, of which only /tmp and /dev/shm can be changed.
    "open openat creat stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink "
    "readlinkat getdents64 getcwd chdir fchdir mkdir mkdirat rmdir unlink unlinkat rename renameat umask "
    "ftruncate fallocate fadvise64 fsync fdatasync "
    // Memory.
    "brk mmap munmap mremap mprotect madvise mincore msync mlock mlock2 munlock mlockall munlockall "
    "membarrier pkey_alloc pkey_free pkey_mprotect "
    // Threads and processes.
    "fork vfork execve exit exit_group wait4 waitid futex set_robust_list set_tid_address rseq arch_prctl "
    "prctl personality setsid setpgid getrlimit setrlimit prlimit64 "
    // Scheduling. pthread_create sets it up inside libc, where the shim cannot answer.
    "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam sched_getscheduler "
    "sched_setscheduler sched_get_priority_min sched_get_priority_max sched_rr_get_interval "
    // Signals and time.
    "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigsuspend rt_sigpending rt_sigtimedwait rt_sigqueueinfo "
    "rt_tgsigqueueinfo sigaltstack kill tkill tgkill pause restart_syscall alarm getitimer setitimer "
    "nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times "
    // Facts about the process and the machine.
    "getpid getppid gettid getpgid getpgrp getsid getuid geteuid getgid getegid getresuid getresgid "
    "getgroups capget getrusage getpriority getcpu getrandom uname sysinfo";

constexpr std::string_view kDebuggerCalls = "ptrace process_vm_readv process_vm_writev";

// Newer versions of glibc use TCGETS2 and its setters, whose header conflicts with libc's <termios.h>.
using KernelTermios2 = std::array<char, 44>;
constexpr uint32_t kTermios2Ioctls[] = {_IOR('T', 0x2A, KernelTermios2), _IOW('T', 0x2B, KernelTermios2),
                                        _IOW('T', 0x2C, KernelTermios2), _IOW('T', 0x2D, KernelTermios2)};

// These set up a terminal or a descriptor. None of them types into a terminal, as TIOCSTI would.
constexpr uint32_t kAllowedIoctls[] = {TCGETS,   TCSETS,     TCSETSW,    TCSETSF,   TCFLSH,    TCSBRK,
                                       TCXONC,   TIOCGWINSZ, TIOCSWINSZ, TIOCGPGRP, TIOCSPGRP, TIOCSCTTY,
                                       TIOCGSID, FIONREAD,   FIONBIO,    FIOCLEX,   FIONCLEX};

constexpr uint64_t kNamespaceFlags =
    CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;

// libseccomp returns an errno, negated.
Status CheckSeccomp(int result, std::string_view what) {
  if (result == 0) return {};
  return SystemError(-result, Format("cannot make the sandbox's system call filter ({})", what));
}

Status AllowCall(scmp_filter_ctx filter, std::string_view name,
                 std::initializer_list<scmp_arg_cmp> conditions = {}) {
  const int number = seccomp_syscall_resolve_name(std::string(name).c_str());
  return CheckSeccomp(
      seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, number, conditions.size(), conditions.begin()), name);
}

Status AllowIoctl(scmp_filter_ctx filter, uint32_t request) {
  return AllowCall(filter, "ioctl", {{1, SCMP_CMP_EQ, request, 0}});
}

}  // namespace

Result<Fd> MakeSystemCallFilter(bool for_debugger) {
  const std::unique_ptr<void, void (*)(scmp_filter_ctx)> owner(seccomp_init(SCMP_ACT_ERRNO(ENOSYS)),
                                                               seccomp_release);
  scmp_filter_ctx filter = owner.get();
  JB_TRY(CheckSeccomp(filter == nullptr ? -ENOMEM : 0, "start"));
  JB_TRY(CheckSeccomp(seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS), "kill"));

  for (const std::string_view name : Words(kAllowedCalls)) JB_TRY(AllowCall(filter, name));
  for (const std::string_view name : Words(for_debugger ? kDebuggerCalls : ""))
    JB_TRY(AllowCall(filter, name));
  JB_TRY(AllowCall(filter, "clone", {{0, SCMP_CMP_MASKED_EQ, kNamespaceFlags, 0}}));
  for (const uint32_t request : kAllowedIoctls) JB_TRY(AllowIoctl(filter, request));
  for (const uint32_t request : kTermios2Ioctls) JB_TRY(AllowIoctl(filter, request));

  Fd program = JB_TRY(MakeMemoryFile("jankbox-system-call-filter"));
  JB_TRY(CheckSeccomp(seccomp_export_bpf(filter, program.get()), "export"));
  JB_TRY(SealMemoryFile(program.get()));
  return program;
}

}  // namespace jankbox::replay
