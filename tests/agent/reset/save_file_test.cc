#include "agent/reset/save_file.h"

#include <gmock/gmock.h>

#include "agent/reset/saved_run.h"
#include "base/files.h"
#include "tests/support/results.h"
#include "tests/support/temp_dir.h"

namespace jankbox::agent {
namespace {

class SaveFileTest : public testing::Test {
 protected:
  static constexpr auto kRun = SaveFile::Part::kRun;

  SaveFile Open() { return Must(SaveFile::InStateDir(dir_.path())); }
  std::string Content() { return Must(ReadFile(dir_ / "last_run", 2 * kMiB)); }
  void Damage(std::string_view text) {
    std::string content = Content();
    content.at(content.find(text)) ^= 1;
    ASSERT_TRUE(WriteFileDurably(dir_ / "last_run", content));
  }

  // Saves one piece of blocks for each second from the first on.
  void SaveSeconds(const std::vector<std::string>& pieces) {
    SaveFile file = Open();
    SavedRun run{.window = {.begin = kSecond, .end = kSecond}};
    uint64_t position = 0;
    for (const std::string& piece : pieces) {
      ASSERT_TRUE(file.WriteRing(position, piece));
      run.blocks.push_back({{position, piece.size(), SaveChecksum(piece)}, run.window.end});
      position += piece.size();
      run.window.end += kSecond;
    }
    ASSERT_TRUE(file.Write(kRun, "run", wire::Encode(run)));
  }

  TempDir dir_;
};

TEST_F(SaveFileTest, ATornWriteLeavesTheOneBefore) {
  SaveFile file = Open();
  for (const char* text : {"first", "second", "third"}) ASSERT_TRUE(file.Write(kRun, "run", text));
  EXPECT_EQ(Open().Read(kRun, "run"), "third");
  Damage("third");
  EXPECT_EQ(Open().Read(kRun, "run"), "second");
}

TEST_F(SaveFileTest, ANewRunsFirstWriteSparesTheLastRunsLast) {
  SaveFile file = Open();
  for (const char* text : {"first", "second", "third"}) ASSERT_TRUE(file.Write(kRun, "old", text));
  ASSERT_TRUE(Open().Write(kRun, "new", "fourth"));
  EXPECT_EQ(Open().Read(kRun, "old"), "third");
  EXPECT_EQ(Open().Read(kRun, "new"), "fourth");
  EXPECT_EQ(Open().Read(kRun, "other"), std::nullopt);
}

TEST_F(SaveFileTest, TooLargeAWriteHarmsNothing) {
  SaveFile file = Open();
  ASSERT_TRUE(file.Write(kRun, "run", "first"));
  EXPECT_FALSE(file.Write(kRun, "run", std::string(kMiB / 16, 'x')));
  EXPECT_EQ(file.Read(kRun, "run"), "first");
}

TEST_F(SaveFileTest, TheWindowBeginsAfterWhatTheRingOverwrote) {
  const size_t size = Open().ring_bytes() * 2 / 5;
  SaveSeconds({std::string(size, 'a'), std::string(size, 'b'), std::string(size, 'c')});
  const RecoveredRun run = RecoverRun(Open(), "run").value_or(RecoveredRun{});
  EXPECT_TRUE(run.blocks == std::string(size, 'c') + std::string(size, 'b'));
  EXPECT_EQ(run.window.begin, 2 * kSecond);
  EXPECT_EQ(run.window.complete_since, 2 * kSecond);
}

TEST_F(SaveFileTest, TheWindowBeginsAfterDamage) {
  SaveSeconds({"oldest", "middle", "newest"});
  Damage("middle");
  const RecoveredRun run = RecoverRun(Open(), "run").value_or(RecoveredRun{});
  EXPECT_EQ(run.blocks, "newest");
  EXPECT_EQ(run.window.begin, 3 * kSecond);
}

}  // namespace
}  // namespace jankbox::agent
