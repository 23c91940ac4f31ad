#include "record/file_walk.h"

#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "tests/support/temp_dir.h"

namespace jankbox::record {
namespace {

TEST(FileWalk, ListsEachRegularFileOnceAndNotTheSessionsOwn) {
  const TempDir dir;
  std::multiset<std::string> expected = {dir.Write("a/b/deep", "123")};
  for (int i = 0; i < 1100; ++i) expected.insert(dir.Write("many/" + std::to_string(i), ""));
  dir.Write("a/session/manifest.json", "");
  ASSERT_EQ(symlink(dir.path().c_str(), (dir / "a/loop").c_str()), 0);
  ASSERT_EQ(mkfifo((dir / "pipe").c_str(), 0600), 0);

  FileWalk walk({dir.path(), dir / "a/b", dir.path()}, dir / "a/loop/a/session");
  std::multiset<std::string> listed;
  for (bool last = false; !last;) {
    const WalkBatch batch = walk.Next();
    EXPECT_LT(batch.files.size(), expected.size());
    EXPECT_EQ(batch.unreadable, 0u);
    for (const WalkedFile& file : batch.files) listed.insert(file.path);
    last = batch.last;
  }
  EXPECT_EQ(listed, expected);
}

}  // namespace
}  // namespace jankbox::record
