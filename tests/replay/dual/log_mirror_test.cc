#include "replay/dual/server/log_mirror.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "events/replay_log.h"
#include "replay/dual/device/log_tail.h"
#include "tests/support/results.h"

namespace jankbox::replay {
namespace {

using events::LiveReplayLog;

constexpr std::string_view kStartRecord{"\1\0\0\0\0\5p/x\0\4ax\0\0", 15};

// Stands in for the shim.
class TailedLog {
 public:
  explicit TailedLog(const std::string& program = "/x") {
    header().program_hash = events::ReplayChecksum(program);
    header().state = LiveReplayLog::kRecording;
    Add("start", kStartRecord);
  }

  LiveReplayLog& header() { return *reinterpret_cast<LiveReplayLog*>(live_.data()); }
  std::string Sealed() {
    return Must(events::SealReplayLog(live_.bytes(), {events::ReplayEnding::kExit, 3}));
  }

  void Add(std::string_view name, std::string_view record) {
    header().names_size += name.copy(header().names + header().names_size, name.size()) + 1;
    header().commit += record.copy(live_.data() + sizeof(LiveReplayLog) + header().commit, record.size());
  }

  LogTail tail = Must(LogTail::Open("/x", kSize, true));

 private:
  static constexpr size_t kSize = 4 << 20;
  Mapping live_ = Must(Mapping::ReadWrite(tail.file(), kSize));
};

RC_GTEST_PROP(LogMirrorTest, ItBecomesTheDevicesLogAndIsWholeAtEveryMoment, ()) {
  TailedLog log;
  const auto mirror = Must(LogMirror::Open(4 << 20, true));
  const auto pass_one = [&] {
    const std::optional<protocol::LogPiece> piece = Must(log.tail.Next(false));
    if (piece) Must(mirror->OnMessage(*piece));
    if (mirror->has_records()) Must(mirror->Snapshot({}));
    return piece.has_value();
  };
  for (int count = *rc::gen::inRange(0, 5); count > 0; --count) {
    const size_t size = *rc::gen::inRange<size_t>(0, 3 * protocol::kMaxLogPiece);
    char varint[kMaxVarint];
    log.Add("read", std::string("\1\1\0\0\0", 5) + std::string(varint, PutVarint(varint, size + 1)) +
                        std::string(size, 'x') + '\0');
    if (*rc::gen::arbitrary<bool>()) pass_one();
  }
  while (pass_one()) continue;
  Must(mirror->OnMessage(protocol::LogEnd{false, 3}));
  RC_ASSERT(Must(mirror->Snapshot({})).bytes() == log.Sealed());
}

TEST(LogMirrorTest, ItRefusesWhatDoesNotFit) {
  using ::testing::HasSubstr;
  const auto mirror = Must(LogMirror::Open(1024, true));
  EXPECT_THAT(ErrorOf(mirror->OnMessage(protocol::LogEnd{})), HasSubstr("no events"));
  EXPECT_THAT(ErrorOf(mirror->OnMessage(protocol::LogPiece{.names = "unended"})), HasSubstr("names"));
  EXPECT_THAT(ErrorOf(mirror->OnMessage(protocol::LogPiece{.names = std::string(16384, '\0')})),
              HasSubstr("names"));
  EXPECT_THAT(ErrorOf(mirror->OnMessage(protocol::EarlyAnswer{1, std::string(kMaxEarlyInput + 1, 'x')})),
              HasSubstr("more than"));
  Must(mirror->OnMessage(protocol::LogPiece{.records = std::string(1024, 'x'), .ends_at_record = true}));
  EXPECT_THAT(ErrorOf(mirror->OnMessage(protocol::LogPiece{.records = "x"})), HasSubstr("limit of 1 KiB"));
  Must(mirror->OnMessage(protocol::LogEnd{}));
  EXPECT_THAT(ErrorOf(mirror->OnMessage(protocol::LogEnd{})), HasSubstr("after its log's end"));
}

TEST(LogTailTest, ItGivesNothingOfAnotherProgramOrOfALogThatHasGoneRound) {
  EXPECT_THAT(ErrorOf(TailedLog("/unlisted").tail.Next(false)), ::testing::HasSubstr("another executable"));
  TailedLog log;
  log.header().ring_start = 5;
  log.header().begin = 10;
  EXPECT_THAT(ErrorOf(log.tail.Next(false)), ::testing::HasSubstr("replay.max_log"));
}

}  // namespace
}  // namespace jankbox::replay
