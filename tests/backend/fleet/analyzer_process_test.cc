#include "backend/fleet/analyzer_process.h"

#include "tests/analysis/fleet/digests.h"

namespace jankbox::backend {
namespace {

// Stands a shell script in for the analyzer, to play its faults.
Result<AnalyzerOutcome> RunScript(
    const std::string& script, Nanos time_limit = 4 * kMinute,
    const std::function<bool()>& keep_going = [] { return true; }) {
  static const std::string kMoreThanASocketHolds(4 * kMiB, 'x');
  return RunAnalyzer({{"/bin/sh", "-c", script}, time_limit}, bundle::MemorySource(kMoreThanASocketHolds),
                     keep_going);
}

TEST(AnalyzerProcess, EachFaultOfTheAnalyzerIsTheBundlesReason) {
  using testing::HasSubstr;
  EXPECT_THAT(Must(RunScript("kill -SEGV $$")).failure, HasSubstr("crashed (Segmentation fault)"));
  EXPECT_THAT(Must(RunScript("/usr/bin/wc -c >&2; exit 1")).failure, HasSubstr("exited with 1: 4194304"));
  EXPECT_THAT(Must(RunScript("echo nonsense")).failure, HasSubstr("cannot be read"));
  EXPECT_THAT(Must(RunScript("exec /bin/sleep 600", 200 * kMillisecond)).failure,
              HasSubstr("took over 200 ms"));
}

TEST(AnalyzerProcess, ItHasLimitsAndNoneOfTheServersEnvironment) {
  setenv("FLEET_TEST_SECRET", "leaked", 1);
  EXPECT_THAT(
      Must(RunScript("/bin/cat >/dev/null; echo \"$(ulimit -v)[$FLEET_TEST_SECRET]\" >&2; exit 1")).failure,
      testing::EndsWith(": 4194304[]"));
}

TEST(AnalyzerProcess, AFaultElsewhereIsNotHeldAgainstTheBundle) {
  EXPECT_FALSE(RunScript("kill -TERM $$"));
  EXPECT_FALSE(RunScript("exec /bin/sleep 600", 4 * kMinute, [] { return false; }));
  const bundle::ByteSource broken = []() -> Result<std::string_view> { return Fail("the store is away"); };
  EXPECT_EQ(RunAnalyzer({{"/bin/cat"}}, broken, [] { return true; }).error().message, "the store is away");
}

}  // namespace
}  // namespace jankbox::backend
