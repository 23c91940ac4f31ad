#include "backend/objects/store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>

#include "tests/backend/test_backends.h"

namespace jankbox::backend {
namespace {

class StoreTest : public ::testing::Test {
 protected:
  const TestBackends backends_;
  const std::unique_ptr<Store> store_ = Must(backends_.OpenStore());
};

TEST_F(StoreTest, AnotherServerReadsBackEverySize) {
  const std::unique_ptr<Store> other = Must(backends_.OpenStore());
  for (const uint64_t size : {uint64_t{0}, uint64_t{1}, 4 * kMiB - 1, 4 * kMiB, 4 * kMiB + 1, 9 * kMiB}) {
    const std::string bytes = RandomBytes(size);
    PutObject(*store_, "bundles/a/b.tar", bytes);
    EXPECT_TRUE(GetObject(*other, "bundles/a/b.tar") == bytes) << size;
  }
}

TEST_F(StoreTest, AnObjectIsThereOnlyBetweenCommitAndRemove) {
  Must(Must(store_->NewDraft())->Append("abandoned"));
  const std::unique_ptr<Store::Draft> draft = Must(store_->NewDraft());
  Must(draft->Append("one "));
  Must(draft->Append("two"));
  EXPECT_EQ(store_->Read("chunks/x").error().system_code, ENOENT);
  EXPECT_THAT(Must(store_->List("chunks")), ::testing::IsEmpty());
  Must(draft->Commit("chunks/x"));
  EXPECT_EQ(GetObject(*store_, "chunks/x"), "one two");
  for (int round = 0; round < 2; ++round) Must(store_->Remove("chunks/x"));
  EXPECT_EQ(store_->Read("chunks/x").error().system_code, ENOENT);
  EXPECT_THAT(Must(store_->List("drafts")), ::testing::IsEmpty());
}

TEST_F(StoreTest, ListsOneLevelAndWalksAll) {
  for (const char* key : {"bundles/a/1", "bundles/a/2", "bundles/ab/3", "bundles/4", "bundles-old/5"})
    PutObject(*store_, key, "12345");
  EXPECT_THAT(Must(store_->List("bundles/a")), ::testing::UnorderedElementsAre("bundles/a/1", "bundles/a/2"));
  EXPECT_THAT(Must(store_->List("bundles")),
              ::testing::UnorderedElementsAre("bundles/a", "bundles/ab", "bundles/4"));
  std::vector<std::string> walked;
  Must(store_->Walk("bundles", [&](const Store::Object& object) {
    walked.push_back(object.key);
    EXPECT_EQ(object.size, 5);
    EXPECT_LT(std::abs(object.written - WallNow()), 20 * kMinute);
    return Status();
  }));
  EXPECT_THAT(walked,
              ::testing::UnorderedElementsAre("bundles/a/1", "bundles/a/2", "bundles/ab/3", "bundles/4"));
  EXPECT_EQ(ErrorOf(store_->Walk("bundles", [](const Store::Object&) -> Status { return Fail("stop"); })),
            "stop");
}

// S3 gives 1,000 keys to a page.
TEST_F(StoreTest, ListsAndRemovesPastOnePage) {
  std::multiset<std::string> keys, walked;
  for (int number = 0; number < 1010; ++number)
    PutObject(*store_, *keys.insert(Format("chunks/{}", number)), "x");
  const std::vector<std::string> listed = Must(store_->List("chunks"));
  EXPECT_TRUE(std::multiset(listed.begin(), listed.end()) == keys) << listed.size();
  Must(store_->Walk("chunks",
                    [&](const Store::Object& object) { return store_->Remove(*walked.insert(object.key)); }));
  EXPECT_TRUE(walked == keys) << walked.size();
  EXPECT_THAT(Must(store_->List("chunks")), ::testing::IsEmpty());
}

TEST(FileStoreTest, RemovesOnlyOldDrafts) {
  const TempDir folder;
  const std::unique_ptr<Store> store = Must(OpenFileStore(folder.path()));
  folder.Write("drafts/.draft-of-a-killed-server", "bytes");
  Must(store->RemoveStaleDrafts(WallNow() - kHour));
  EXPECT_THAT(Must(store->List("drafts")), ::testing::SizeIs(1));
  Must(store->RemoveStaleDrafts(WallNow() + kHour));
  EXPECT_THAT(Must(store->List("drafts")), ::testing::IsEmpty());
}

}  // namespace
}  // namespace jankbox::backend
