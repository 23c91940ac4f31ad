
#include "base/files.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include "tests/support/results.h"
#include "tests/support/temp_dir.h"

namespace jankbox {
namespace {

TEST(UnnamedFile, HoldsBytesAndLeavesItsFolderEmpty) {
  const TempDir folder;
  const Fd file = Must(MakeUnnamedFile(folder.path()));
  ASSERT_TRUE(WriteAll(file.get(), "kept"));
  ASSERT_EQ(lseek(file.get(), 0, SEEK_SET), 0);
  EXPECT_EQ(Must(ReadAll(file.get(), 100)), "kept");
  EXPECT_THAT(Must(ListFolder(folder.path())), testing::IsEmpty());
}

TEST(UnnamedFile, NamesAFolderThatIsMissing) {
  const TempDir folder;
  const Result<Fd> file = MakeUnnamedFile(folder / "absent");
  ASSERT_FALSE(file);
  EXPECT_THAT(file.error().message, testing::HasSubstr("absent: No such file"));
}

}  // namespace
}  // namespace jankbox
