// The rows for libc's functions on clocks, ids, limits, terminals, signals and processes. call/table.h
// explains the notation.
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timeb.h>
#include <sys/times.h>
#include <sys/utsname.h>
#include <termios.h>

#include <csignal>
#include <ctime>

#include "replay/shim/call/table.h"

namespace jankbox::shim {

using KernelSignalSet = uint64_t;  // The part of a sigset_t that is ever filled in.

// Clocks, sleeps and timers.
JB_ROW(clock_gettime, kPlain, kInt, Int, Out<timespec>);
JB_ROW(clock_getres, kPlain, kInt, Int, Out<timespec>);
JB_ROW(gettimeofday, kPlain, kInt, Out<timeval>, Out<struct timezone>);
JB_ROW(time, kPlain, kLong, Out<time_t>);
JB_ROW(timespec_get, kPlain, kInt, Out<timespec>, Int);
JB_ROW(ftime, kPlain, kInt, Out<timeb>);
JB_ROW(clock, kPlain, kLong);
JB_ROW(times, kPlain, kLong, Out<tms>);
JB_ROW(clock_getcpuclockid, kPlain, kCode, Int, Out<clockid_t>);
JB_ROW(pthread_getcpuclockid, kPlain, kCode, Ignored, Out<clockid_t>);
JB_ROW(clock_settime, kPlain, kInt, Int, Time);
JB_ROW(settimeofday, kPlain, kInt, Time);
JB_ROW(nanosleep, kBlocks, kInt, Time, OutIfFailed<timespec>);
JB_ROW(clock_nanosleep, kBlocks, kCode, Int, Int, Time, OutIfFailed<timespec>);
JB_ROW(thrd_sleep, kBlocks, kInt, Time, OutIfFailed<timespec>);
JB_ROW(usleep, kBlocks, kInt, Int);
JB_ROW(sleep, kBlocks, kInt, Int);
JB_ROW(alarm, kPlain, kInt, Int);
JB_ROW(ualarm, kPlain, kInt, Int, Int);
JB_ROW(setitimer, kPlain, kInt, Int, Ignored, Out<itimerval>);
JB_ROW(getitimer, kPlain, kInt, Int, Out<itimerval>);
JB_ROW(timer_settime, kPlain, kInt, Ignored, Int, Ignored, Out<itimerspec>);
JB_ROW(timer_gettime, kPlain, kInt, Ignored, Out<itimerspec>);
JB_ROW(timer_getoverrun, kPlain, kInt);
JB_ROW(timer_delete, kPlain, kInt);

JB_WRAP(long, timer_create, kPlain, JB_WORDS) {
  using namespace words;
  static constexpr Row kRow{kInt, {Int, Ignored, Out<timer_t>}};
  if (b != 0 && reinterpret_cast<const sigevent*>(b)->sigev_notify == SIGEV_THREAD)
    Refuse(hook_timer_create, JB_CALLER, "timer_create with SIGEV_THREAD");
  return Interpose(hook_timer_create, kRow, {a, b, c, d, e, f}, JB_CALLER);
}

// Ids.
JB_ROW(getpid, kPlain, kInt);
JB_ROW(getppid, kPlain, kInt);
JB_ROW(gettid, kPlain, kInt);
JB_ROW(getpgrp, kPlain, kInt);
JB_ROW(getpgid, kPlain, kInt, Int);
JB_ROW(getsid, kPlain, kInt, Int);
JB_ROW(setpgid, kPlain, kInt, Int, Int);
JB_ROW(setsid, kPlain, kInt);
JB_ROW(getuid, kPlain, kInt);
JB_ROW(geteuid, kPlain, kInt);
JB_ROW(getgid, kPlain, kInt);
JB_ROW(getegid, kPlain, kInt);
JB_ROW(getresuid, kPlain, kInt, Out<uid_t>, Out<uid_t>, Out<uid_t>);
JB_ROW(getresgid, kPlain, kInt, Out<gid_t>, Out<gid_t>, Out<gid_t>);
JB_ROW(getgroups, kPlain, kInt, Int, OutResult(0, sizeof(gid_t)));
JB_ROW(__getgroups_chk, kPlain, kInt, Int, OutResult(0, sizeof(gid_t)));
JB_ROW(group_member, kPlain, kInt, Int);
JB_ROW(setuid, kPlain, kInt, Int);
JB_ROW(seteuid, kPlain, kInt, Int);
JB_ROW(setreuid, kPlain, kInt, Int, Int);
JB_ROW(setresuid, kPlain, kInt, Int, Int, Int);
JB_ROW(setgid, kPlain, kInt, Int);
JB_ROW(setegid, kPlain, kInt, Int);
JB_ROW(setregid, kPlain, kInt, Int, Int);
JB_ROW(setresgid, kPlain, kInt, Int, Int, Int);
JB_ROW(setgroups, kPlain, kInt, Long);
JB_ROW(initgroups, kPlain, kInt, Text, Int);
JB_ROW(getlogin, kPlain, kText);
JB_ROW(getlogin_r, kPlain, kCode, OutText(1), Long);

// The machine, limits and scheduling.
JB_ROW(uname, kPlain, kInt, Out<utsname>);
JB_ROW(gethostname, kPlain, kInt, OutText(1), Long);
JB_ROW(__gethostname_chk, kPlain, kInt, OutText(1), Long);
JB_ROW(getdomainname, kPlain, kInt, OutText(1), Long);
JB_ROW(gethostid, kPlain, kLong);
JB_ROW(sysinfo, kPlain, kInt, Out<struct sysinfo>);
JB_ROW(sysconf, kPlain, kLong, Int);
JB_ROW(getdtablesize, kPlain, kInt);
JB_ROW(get_nprocs, kPlain, kInt);
JB_ROW(get_nprocs_conf, kPlain, kInt);
JB_ROW(get_phys_pages, kPlain, kLong);
JB_ROW(get_avphys_pages, kPlain, kLong);
JB_ROW(getloadavg, kPlain, kInt, OutResult(1, sizeof(double)), Int);
JB_ROW(getrusage, kPlain, kInt, Int, Out<rusage>);
JB_ROW64(getrlimit, kPlain, kInt, Int, Out<rlimit>);
JB_ROW64(setrlimit, kPlain, kInt, Int);
JB_ROW64(prlimit, kPlain, kInt, Int, Int, Ignored, Out<rlimit>);
JB_ROW(getpriority, kPlain, kInt, Int, Int);
JB_ROW(setpriority, kPlain, kInt, Int, Int, Int);
JB_ROW(nice, kPlain, kInt, Int);
JB_ROW(sched_getcpu, kPlain, kInt);
JB_ROW(getcpu, kPlain, kInt, Out<unsigned>, Out<unsigned>);
JB_ROW(sched_getaffinity, kPlain, kInt, Int, Long, OutArray(1));
JB_ROW(sched_setaffinity, kPlain, kInt, Int, Long);
JB_ROW(pthread_getaffinity_np, kPlain, kCode, Ignored, Long, OutArray(1));
JB_ROW(pthread_setaffinity_np, kPlain, kCode, Ignored, Long);
JB_ROW(sched_getscheduler, kPlain, kInt, Int);
JB_ROW(sched_setscheduler, kPlain, kInt, Int, Int);
JB_ROW(sched_getparam, kPlain, kInt, Int, Out<int>);
JB_ROW(sched_setparam, kPlain, kInt, Int);
JB_ROW(pthread_setschedparam, kPlain, kCode, Ignored, Int);
JB_ROW(mlock, kPlain, kInt, Ignored, Long);
JB_ROW(munlock, kPlain, kInt, Ignored, Long);
JB_ROW(mlockall, kPlain, kInt, Int);

// Terminals.
JB_ROW(isatty, kPlain, kInt, Int);
JB_ROW(ttyname, kPlain, kText, Int);
JB_ROW(ttyname_r, kPlain, kCode, Int, OutText(2), Long);
JB_ROW(tcgetattr, kPlain, kInt, Int, Out<termios>);
JB_ROW(tcsetattr, kPlain, kInt, Int, Int);
JB_ROW(tcgetpgrp, kPlain, kInt, Int);
JB_ROW(tcsetpgrp, kPlain, kInt, Int, Int);
JB_ROW(tcflush, kPlain, kInt, Int, Int);
JB_ROW(tcflow, kPlain, kInt, Int, Int);
JB_ROW(tcdrain, kBlocks, kInt, Int);
JB_ROW(getpass, kBlocks, kText, Text);

// Signals. Replay sends none: it runs the handlers where the log has them.
constexpr uint32_t kSends = kBlocks | kReleases;
JB_ROW(raise, kBlocks, kInt, Signal);
JB_ROW(kill, kSends, kInt, Int, Signal);
JB_ROW(killpg, kSends, kInt, Int, Signal);
JB_ROW(tgkill, kSends, kInt, Int, Int, Signal);
JB_ROW(sigqueue, kSends, kInt, Int, Signal);
JB_ROW(pthread_kill, kSends, kCode, Ignored, Signal);
JB_ROW(sigprocmask, kBlocks, kInt, Int, Ignored, Out<KernelSignalSet>);
JB_ROW(pthread_sigmask, kBlocks, kCode, Int, Ignored, Out<KernelSignalSet>);
JB_ROW(sigpending, kPlain, kInt, Out<KernelSignalSet>);
JB_ROW(sigsuspend, kBlocks, kInt);
JB_ROW(pause, kBlocks, kInt);
JB_ROW(sigwait, kBlocks, kCode, Ignored, Out<int>);
JB_ROW(sigwaitinfo, kBlocks, kInt, Ignored, Out<siginfo_t>);
JB_ROW(sigtimedwait, kBlocks, kInt, Ignored, Out<siginfo_t>, Time);

// A recorded program has no children, but it may look for some.
JB_ROW(wait, kBlocks, kInt, Out<int>);
JB_ROW(waitpid, kBlocks, kInt, Int, Out<int>, Int);
JB_ROW(wait3, kBlocks, kInt, Out<int>, Int, Out<rusage>);
JB_ROW(wait4, kBlocks, kInt, Int, Out<int>, Int, Out<rusage>);
JB_ROW(waitid, kBlocks, kInt, Int, Int, Out<siginfo_t>, Int);

// Other processes, and memory that changes with no call. Each takes at most six arguments.
JB_REFUSE(system);
JB_REFUSE(popen);
JB_REFUSE(posix_spawn);
JB_REFUSE(posix_spawnp);
JB_REFUSE(daemon);
JB_REFUSE(forkpty);
JB_REFUSE(execveat);
JB_REFUSE(wordexp);
JB_REFUSE(pthread_cancel);
JB_REFUSE(shmat);
JB_REFUSE(sem_open);
JB_REFUSE(semget);
JB_REFUSE(msgget);
JB_REFUSE(mq_open);
JB_REFUSE(aio_read);
JB_REFUSE(aio_read64);
JB_REFUSE(aio_write);
JB_REFUSE(aio_write64);
JB_REFUSE(lio_listio);
JB_REFUSE(lio_listio64);
JB_REFUSE(getaddrinfo_a);
JB_REFUSE(process_vm_readv);
JB_REFUSE(ptrace);

}  // namespace jankbox::shim
