// syscall() and prctl(), which each stand for many calls.
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "replay/shim/call/table.h"
#include "replay/shim/kernel.h"

namespace jankbox::shim {
namespace {

using namespace words;

// The numbers differ among architectures, so each is logged under its name.
struct RawCall {
  Hook hook;
  long number;
  Row row;
};

constinit RawCall raw_calls[] = {
    {Hook("gettid"), SYS_gettid, {kInt}},
    {Hook("getpid"), SYS_getpid, {kInt}},
    {Hook("getppid"), SYS_getppid, {kInt}},
    {Hook("getuid"), SYS_getuid, {kInt}},
    {Hook("geteuid"), SYS_geteuid, {kInt}},
    {Hook("getgid"), SYS_getgid, {kInt}},
    {Hook("getegid"), SYS_getegid, {kInt}},
    {Hook("getrandom"), SYS_getrandom, {kLong, {OutResult(1), Long, Int}}},
    {Hook("getcpu"), SYS_getcpu, {kInt, {Out<unsigned>, Out<unsigned>}}},
    {Hook("clock_gettime"), SYS_clock_gettime, {kInt, {Int, Out<timespec>}}},
    {Hook("openat", kOpensPath | kBlocks), SYS_openat, {kInt, {Int, Text, OpenFlags}}},
    {Hook("openat2", kOpensPath | kBlocks), SYS_openat2, {kInt, {Int, Text}}},
    {Hook("close", kCloses | kReleases), SYS_close, {kInt, {Int}}},
    {Hook("read", kBlocks), SYS_read, {kLong, {Int, OutResult(2), Long}}},
    {Hook("write", kWrites), SYS_write, {kLong, {Int, Data(2), Long}}},
    {Hook("statx"), SYS_statx, {kInt, {Int, Text, Int, Int, Out<struct statx>}}},
    {Hook("getdents"), SYS_getdents64, {kLong, {Int, OutResult(2), Int}}},
    {Hook("renameat2"), SYS_renameat2, {kInt, {Int, Text, Int, Text, Int}}},
    {Hook("memfd_create"), SYS_memfd_create, {kInt, {Text, Int}}},
    {Hook("tgkill", kBlocks | kReleases), SYS_tgkill, {kInt, {Int, Int, Signal}}},
    {Hook("ioprio_get"), SYS_ioprio_get, {kInt, {Int, Int}}},
    {Hook("ioprio_set"), SYS_ioprio_set, {kInt, {Int, Int, Int}}},
    {Hook("sched_getaffinity_size"), SYS_sched_getaffinity, {kInt, {Int, Int, OutResult(1)}}},
    {Hook("sched_setaffinity"), SYS_sched_setaffinity, {kInt, {Int, Long}}},
    {Hook("get_mempolicy"), SYS_get_mempolicy, {kInt, {Out<int>}}},
    {Hook("set_mempolicy"), SYS_set_mempolicy, {kInt, {Int}}},
    {Hook("mbind"), SYS_mbind, {kInt, {Ignored, Long, Int}}},
};
constinit Hook futex_wait("futex_wait", kBlocks);

// These calls act only on this process's memory, so they really run in replay too.
constexpr long kHarmless[] = {SYS_futex,   SYS_membarrier, SYS_sched_yield,    SYS_munmap,
                              SYS_madvise, SYS_mprotect,   SYS_rt_sigprocmask, SYS_capget};

bool IsFutexWait(long operation) {
  const long command = operation & FUTEX_CMD_MASK & 0xFF;
  return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET;
}

}  // namespace

JB_WRAP(long, syscall, kPlain, long number, JB_WORDS) {
  const auto real = [&] {
    const long result = Syscall(number, a, b, c, d, e, f);
    if (result >= 0 || result < -4095) return result;
    errno = static_cast<int>(-result);
    return -1L;
  };
  // Whether a thread gets as far as waiting is a race, except in serial mode, where it must pass the turn.
  if (number == SYS_futex && process.serial && IsFutexWait(b)) {
    Call call(futex_wait, JB_CALLER);
    return call ? call.Run(real) : real();
  }
  if (std::ranges::count(kHarmless, number) != 0 || !IsProgramCall(JB_CALLER)) return real();
  if (number == SYS_exit_group) _exit(static_cast<int>(a));
  if (RawCall* known = std::ranges::find(raw_calls, number, &RawCall::number); known != std::end(raw_calls)) {
    return InterposeSystemCall(known->hook, known->row, number, {a, b, c, d, e, f});
  }
  char text[48];
  std::snprintf(text, sizeof text, "syscall with the number %ld", number);
  Refuse(hook_syscall, JB_CALLER, text);
  return real();
}

JB_WRAP(long, prctl, kPlain, JB_WORDS) {
  using Name = char[16];
  static constexpr Row kPlainRow{kInt, {Int}};
  static constexpr Row kNameRow{kInt, {Int, Out<Name>}};
  static constexpr Row kNumberRow{kInt, {Int, Out<int>}};
  const int option = static_cast<int>(a);
  const bool gives_number = option == PR_GET_PDEATHSIG || option == PR_GET_CHILD_SUBREAPER;
  const Row& row = option == PR_GET_NAME ? kNameRow : gives_number ? kNumberRow : kPlainRow;
  return Interpose(hook_prctl, row, {a, b, c, d, e, f}, JB_CALLER);
}

}  // namespace jankbox::shim
