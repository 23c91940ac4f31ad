#include "agent/sources/ftrace/dirty_page_counts.h"

#include <gmock/gmock.h>

namespace jankbox::agent {
namespace {

class DirtyPages : public testing::Test {
 protected:
  void Dirty(Nanos time, uint32_t pid, uint64_t index) {
    counts_.OnDirtied(time, pid, {.device = 1, .inode = 9, .index = index}, [] { return 7; });
  }

  DirtyPageCounts counts_{/*page_bytes=*/1};
};

TEST_F(DirtyPages, SampledPagesAndLargeFoliosComeToTheSameSize) {
  for (uint64_t index = 0; index <= 4096; index += 16) Dirty(0, 1, index);
  for (uint64_t index = 0; index <= 4096; index += 256) Dirty(0, 2, index);
  ASSERT_EQ(counts_.entries().size(), 2u);
  for (const events::PagesDirtied& entry : counts_.entries()) EXPECT_EQ(entry.dirtied_bytes, 4097u);
}

TEST_F(DirtyPages, OwnWritesAreKeptOnlyForThoseWhoDirtied) {
  Dirty(0, 1, 0);
  counts_.OnWritten(kSecond, 1, 1, 100);
  counts_.OnWritten(kSecond, 2, 1, 100);
  ASSERT_EQ(counts_.entries().size(), 2u);
  EXPECT_THAT(counts_.entries().back(), testing::FieldsAre(1, 7, 1, 0, 100, kSecond, kSecond));
}

TEST_F(DirtyPages, EntriesAreBoundedInNumberAndAge) {
  for (uint32_t pid = 1; pid <= 5000; ++pid) Dirty(0, pid, 0);
  counts_.OnWritten(kSecond, 1, 1, 100);
  EXPECT_EQ(counts_.entries().size(), 2048u);
  EXPECT_EQ(counts_.entries().back().pid, 5000u);
  counts_.Expire(2 * kMinute);
  EXPECT_TRUE(counts_.entries().empty());
}

}  // namespace
}  // namespace jankbox::agent
