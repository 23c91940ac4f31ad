#include "replay/log/log.h"

#include <gmock/gmock.h>

#include <cstring>

#include "base/files.h"
#include "events/replay_log.h"
#include "replay/log/describe.h"
#include "tests/support/results.h"
#include "tests/support/source_root.h"

namespace jankbox::replay {
namespace {

using events::LiveReplayLog;
using events::ReplayEnding;
using testing::HasSubstr;
using namespace std::string_literals;

// `cat note absent`, in the first format, which must stay readable.
std::string Fixture() { return Must(ReadFile(std::string(SourceRoot()) + "/tests/replay/log/format-1.log")); }

std::string Resummed(std::string file) {
  const size_t size = file.size() - sizeof(uint64_t);
  const uint64_t sum = events::ReplayChecksum({file.data(), size});
  std::memcpy(file.data() + size, &sum, sizeof sum);
  return file;
}

std::string Listing(const Log& log) {
  std::string text;
  log.ForEach([&](const Event& event) { return !(text += EventText(event)).empty(); });
  return text;
}

TEST(ReplayLog, ReadsFormat1) {
  const Log log = Must(Log::Parse(Fixture()));
  EXPECT_EQ(log.program().path, "/usr/bin/cat");
  EXPECT_THAT(log.program().arguments, testing::ElementsAre("cat", "note", "absent"));
  EXPECT_EQ(log.program().machine, "x86_64");
  EXPECT_EQ(DescribeEnding(log.ending()), "exit status 1");
  EXPECT_THAT(Listing(log), HasSubstr("open(\"absent\", 0) = -1 ENOENT\n"));
  EXPECT_THAT(Listing(log), HasSubstr("write(1, \"hello\\x0a\" [6 bytes"));
  EXPECT_EQ(DescribeEvent(*log.Find(log.event_count() - 1)), "exit(1) = 0");
}

TEST(ReplayLog, RefusesEveryCutAndEveryChangedByte) {
  const std::string whole = Fixture();
  for (size_t at = 0; at < whole.size(); ++at) {
    EXPECT_THAT(ErrorOf(Log::Parse(whole.substr(0, at))),
                HasSubstr(at < 8 ? "not a replay log" : "cut short"));
    std::string changed = whole;
    changed[at] ^= 0x10;
    EXPECT_FALSE(Log::Parse(changed)) << at;
  }
}

TEST(ReplayLog, ShowsAForgedLogSafelyOrRefusesIt) {
  const std::string whole = Fixture();
  size_t refused = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string forged = whole;
    forged[at] = at % 2 == 0 ? '\x1b' : '\xff';
    const Result<Log> log = Log::Parse(Resummed(forged));
    refused += !log;
    EXPECT_EQ((log ? SummaryText(*log) + Listing(*log) : log.error().message).find('\x1b'),
              std::string::npos);
  }
  EXPECT_GT(refused, 50u);
}

// A live log with a prologue and a ring of 16 bytes, filled as the shim would fill it.
class LiveLogTest : public testing::Test {
 protected:
  static constexpr std::string_view kStart{"\1\0\0\0\0\5p/x\0\4ax\0\0", 15};
  static constexpr size_t kRing = 16;

  LiveLogTest() {
    const std::string names = "start\0checkpoint\0"s;
    live_.header.magic = events::kReplayMagic;
    live_.header.state = LiveReplayLog::kRecording;
    live_.header.names_size = names.copy(live_.header.names, names.size());
    live_.header.commit = live_.header.begin = live_.header.ring_start =
        kStart.copy(live_.space, kStart.size());
  }

  void AddCheckpoint(char number) {
    for (const char byte : {'\1', '\1', '\0', static_cast<char>(2 * number), '\0', '\0'}) {
      live_.space[kStart.size() + (live_.header.commit++ - kStart.size()) % kRing] = byte;
    }
  }

  Result<std::string> Seal(ReplayEnding::Kind kind = ReplayEnding::kGlitch) {
    return events::SealReplayLog(
        {reinterpret_cast<const char*>(&live_), sizeof live_.header + sizeof live_.space}, {kind});
  }

  struct {
    LiveReplayLog header;
    char space[kStart.size() + kRing];
  } live_{};
};

TEST_F(LiveLogTest, JoinsThePrologueToARingThatHasGoneRound) {
  for (char number = 0; number < 4; ++number) AddCheckpoint(number);
  live_.header.begin += 12;
  const Log log = Must(Log::Parse(Must(Seal())));
  EXPECT_EQ(log.ending().kind, ReplayEnding::kGlitch);
  EXPECT_EQ(log.first_checkpoint(), 2u);
  EXPECT_EQ(DescribeEvent(*log.Find(2)), "checkpoint() = 3");
  EXPECT_EQ(log.event_count(), 3u);
}

TEST_F(LiveLogTest, RefusesOffsetsThatCannotBe) {
  live_.header.commit += kRing + 1;
  EXPECT_FALSE(Seal());
  live_.header.ring_start = UINT64_MAX;
  EXPECT_FALSE(Seal());
}

TEST_F(LiveLogTest, KeepsTheReasonThatALogWasAbandoned) {
  live_.header.state = LiveReplayLog::kAbandoned;
  std::strcpy(live_.header.reason, "the program called fork");
  EXPECT_EQ(ErrorOf(Seal()), "the program called fork");
  EXPECT_EQ(Must(Log::Parse(Must(Seal(ReplayEnding::kUnreplayable)))).why_not_replayable(),
            "the program called fork");
}

}  // namespace
}  // namespace jankbox::replay
