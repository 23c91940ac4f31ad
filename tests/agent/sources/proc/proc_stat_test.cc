#include "agent/sources/proc/proc_stat.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <random>

namespace jankbox::agent {
namespace {

std::string CachedNameOf(StatCache& cache, pid_t pid, Nanos now) {
  for (const ProcStat& stat : cache.ReadAll(now, false)) {
    if (stat.pid == static_cast<uint32_t>(pid)) return stat.name;
  }
  return "(gone)";
}

TEST(ProcStat, ANameMayHoldDelimiters) {
  const ProcStat stat =
      ParseProcStat("42 (a) D 1 (b\nc) S 7 0 0 0 -1 0 0 0 0 0 5 6 0 0 20 0 3 0 99 4096 2").value();
  EXPECT_EQ(stat.name, "a) D 1 (b\nc");
  EXPECT_EQ(stat.state, 'S');
  EXPECT_EQ(stat.ppid, 7u);
  EXPECT_EQ(stat.cpu_ticks, 11u);
  EXPECT_EQ(stat.start_ticks, 99u);
  EXPECT_FALSE(ParseProcStat("42 (cut"));
}

TEST(ProcStat, AnyNameComesBack) {
  constexpr std::string_view kLetters = "() \nSD17\xE6";
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string name(random() % 16, ' ');
    for (char& letter : name) letter = kLetters[random() % kLetters.size()];
    const ProcStat stat = ParseProcStat("42 (" + name + ") R 9 0\n").value();
    ASSERT_EQ(std::tuple(stat.pid, stat.name, stat.state, stat.ppid), std::tuple(42u, name, 'R', 9u));
  }
}

TEST(ProcStat, ALineMayHaveFewerOrMoreFields) {
  for (const int fields : {14, 18, 20, 22, 52, 60}) {
    std::string line = "42 (app) S";
    for (int number = 4; number <= fields; ++number) line += " " + std::to_string(number);
    const ProcStat stat = ParseProcStat(line + "\n").value();
    EXPECT_EQ(std::tuple(stat.ppid, stat.minor_faults, stat.major_faults), std::tuple(4u, 10u, 12u))
        << fields;
    EXPECT_EQ(stat.threads, fields >= 20 ? 20u : 0u);
    EXPECT_EQ(stat.start_ticks, fields >= 22 ? 22u : 0u);
  }
}

TEST(ProcStat, AKernelThreadIsKnownByItsFlagAlone) {
  EXPECT_FALSE(ParseProcStat("9 (kworker/0:1) S 2 0 0 0 -1 4194304").value().kernel_thread);
  const ProcStat worker = ParseProcStat("9 (kworker/0:1-events) I 2 0 0 0 -1 69238880").value();
  EXPECT_TRUE(worker.kernel_thread);
  EXPECT_EQ(worker.name, "kworker/0:1");
}

TEST(StatCache, SeesWhatAProcessDidSinceTheLastSweepAndItsEnd) {
  const pid_t child = fork();
  if (child == 0) {
    for (const char* name : {"first", "second"}) {
      prctl(PR_SET_NAME, name);
      raise(SIGSTOP);
    }
    _exit(0);
  }
  StatCache cache;
  Nanos now = 0;
  for (const char* name : {"first", "second", "(gone)"}) {
    ASSERT_EQ(waitpid(child, nullptr, WUNTRACED), child);
    EXPECT_EQ(CachedNameOf(cache, child, ++now), name);
    EXPECT_EQ(CachedNameOf(cache, child, ++now), name);
    if (name[0] != '(') kill(child, SIGCONT);
  }
}

}  // namespace
}  // namespace jankbox::agent
