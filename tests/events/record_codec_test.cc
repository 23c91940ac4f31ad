#include "events/record_codec.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "events/window_blocks.h"

namespace jankbox::events {
namespace {

template <class Record>
std::vector<uint64_t> FieldValues(const Record& record) {
  std::vector<uint64_t> values;
  auto collect = [&](const auto& value, int) { values.push_back(static_cast<uint64_t>(value)); };
  Record::Fields(record, collect);
  return values;
}

template <class Record>
void CheckRoundTrip(uint64_t stamp) {
  Record record;
  auto fill = [&]<class T>(T& value, int bits) {
    value = static_cast<T>(*rc::gen::resize(100, rc::gen::arbitrary<uint64_t>()) >> (64 - bits));
  };
  Record::Fields(record, fill);
  const auto words = Encode(record, stamp);
  RC_ASSERT(LengthOf(words[0]) == words.size());
  RC_ASSERT(StampOf(words[0], stamp + kDay) == stamp);
  RC_ASSERT(StampOf(words[0], stamp - kDay) == stamp);
  std::vector<uint64_t> decoded;
  Visit(words.data(), [&](const auto& visited) { decoded = FieldValues(visited); });
  RC_ASSERT(decoded == FieldValues(record));
}

RC_GTEST_PROP(RecordCodec, EveryRecordRoundTrips, (uint64_t stamp)) {
  [&]<class... Record>(TypeList<Record...>) { (CheckRoundTrip<Record>(stamp), ...); }(AllRecords{});
}

TEST(RecordCodec, TheCommonRecordsAreSmall) {
  EXPECT_EQ(kWordsOf<SchedSwitch>, 2u);
  EXPECT_EQ(kWordsOf<SchedWaking>, 2u);
  EXPECT_EQ(kWordsOf<SliceBegin>, 2u);
  EXPECT_EQ(kWordsOf<Counter>, 3u);
}

std::vector<uint64_t> InstantsAt(std::initializer_list<uint64_t> stamps) {
  std::vector<uint64_t> words;
  for (const uint64_t stamp : stamps) {
    for (const uint64_t word : Encode(Instant{}, stamp)) words.push_back(word);
  }
  return words;
}

std::vector<Nanos> TimesOf(const WindowRecords& read) {
  std::vector<Nanos> times;
  times.reserve(read.records.size());
  for (const TimedRecord& record : read.records) times.push_back(record.mono);
  return times;
}

TEST(WindowBlocks, MergesByTimeAndReadsABlockThatGrewOnce) {
  std::string file;
  AppendBlock(file, 7, 10, InstantsAt({10}));
  AppendBlock(file, 8, 20, InstantsAt({20}));
  AppendBlock(file, 7, 10, InstantsAt({10, 30}));
  EXPECT_EQ(TimesOf(ReadWindowBlocks(file, {}, 100)), (std::vector<Nanos>{10, 20, 30}));
}

TEST(WindowBlocks, ADamagedBlockIsCountedAndSparesTheOthers) {
  std::string file;
  std::vector<uint64_t> damaged = InstantsAt({10, 11});
  damaged[2] = 0;
  AppendBlock(file, 7, 10, damaged);
  AppendBlock(file, 8, 20, InstantsAt({20, 5000}));
  AppendBlock(file, 9, 30, InstantsAt({30}));
  const WindowRecords read = ReadWindowBlocks(file, {}, 100);
  EXPECT_EQ(TimesOf(read), (std::vector<Nanos>{10, 20, 30}));
  EXPECT_EQ(read.damaged_blocks, 2u);
}

}  // namespace
}  // namespace jankbox::events
