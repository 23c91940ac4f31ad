// syscall() and prctl(), which each stand for many calls.
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "replay/shim/kernel.h"
#include "replay/shim/table.h"

namespace jankbox::shim {
namespace {

using namespace words;

// The numbers differ among architectures, so each is logged under its name.
struct RawCall {
  Site site;
  long number;
  Row row;
};

constinit RawCall raw_calls[] = {
    {Site("gettid"), SYS_gettid, {kInt}},
    {Site("getpid"), SYS_getpid, {kInt}},
    {Site("getppid"), SYS_getppid, {kInt}},
    {Site("getuid"), SYS_getuid, {kInt}},
    {Site("geteuid"), SYS_geteuid, {kInt}},
    {Site("getgid"), SYS_getgid, {kInt}},
    {Site("getegid"), SYS_getegid, {kInt}},
    {Site("getrandom"), SYS_getrandom, {kLong, {OutResult(1), Long, Int}}},
    {Site("getcpu"), SYS_getcpu, {kInt, {Out<unsigned>, Out<unsigned>}}},
    {Site("clock_gettime"), SYS_clock_gettime, {kInt, {Int, Out<timespec>}}},
    {Site("openat", kOpensPath | kBlocks), SYS_openat, {kInt, {Int, Text, OpenFlags}}},
    {Site("openat2", kOpensPath | kBlocks), SYS_openat2, {kInt, {Int, Text}}},
    {Site("close", kCloses | kReleases), SYS_close, {kInt, {Int}}},
    {Site("read", kBlocks), SYS_read, {kLong, {Int, OutResult(2), Long}}},
    {Site("write", kWrites), SYS_write, {kLong, {Int, Data(2), Long}}},
    {Site("statx"), SYS_statx, {kInt, {Int, Text, Int, Int, Out<struct statx>}}},
    {Site("getdents"), SYS_getdents64, {kLong, {Int, OutResult(2), Int}}},
    {Site("renameat2"), SYS_renameat2, {kInt, {Int, Text, Int, Text, Int}}},
    {Site("memfd_create"), SYS_memfd_create, {kInt, {Text, Int}}},
    {Site("tgkill", kBlocks | kReleases), SYS_tgkill, {kInt, {Int, Int, Signal}}},
    {Site("ioprio_get"), SYS_ioprio_get, {kInt, {Int, Int}}},
    {Site("ioprio_set"), SYS_ioprio_set, {kInt, {Int, Int, Int}}},
    {Site("sched_getaffinity_size"), SYS_sched_getaffinity, {kInt, {Int, Int, OutResult(1)}}},
    {Site("sched_setaffinity"), SYS_sched_setaffinity, {kInt, {Int, Long}}},
    {Site("get_mempolicy"), SYS_get_mempolicy, {kInt, {Out<int>}}},
    {Site("set_mempolicy"), SYS_set_mempolicy, {kInt, {Int}}},
    {Site("mbind"), SYS_mbind, {kInt, {Ignored, Long, Int}}},
};
constinit Site futex_wait("futex_wait", kBlocks);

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
    const long result = Kernel(number, a, b, c, d, e, f);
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
    return InterposeSystemCall(known->site, known->row, number, {a, b, c, d, e, f});
  }
  char text[48];
  std::snprintf(text, sizeof text, "syscall with the number %ld", number);
  Refuse(site_syscall, JB_CALLER, text);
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
  return Interpose(site_prctl, row, {a, b, c, d, e, f}, JB_CALLER);
}

}  // namespace jankbox::shim
