#include "agent/sources/proc/stat_cache.h"

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

namespace jankbox::agent {
namespace {

std::string CachedNameOf(StatCache& cache, pid_t pid, Nanos now) {
  for (const ProcStat& stat : cache.ReadAll(now, false)) {
    if (stat.pid == static_cast<uint32_t>(pid)) return stat.name;
  }
  return "(gone)";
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
