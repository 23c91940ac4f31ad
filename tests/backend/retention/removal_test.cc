#include "backend/retention/removal.h"

#include "backend/catalog/administration.h"
#include "bundle/read/validate.h"
#include "tests/backend/routes_fixture.h"
#include "tests/bundle/bundle_parts.h"

namespace jankbox::backend {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

class RemovalTest : public RoutesFixture {
 protected:
  // Stores a new bundle, which becomes the fixture's, and returns its id.
  std::string StoreNew() {
    builder_ = WindowBuilder::Jank();
    id_ = builder_.window.id;
    bundle_ = builder_.Bundle();
    EXPECT_EQ(Patch(Create(bundle_), 0, bundle_), 204);
    return id_;
  }

  void Apply(const RetentionPolicy& policy) {
    Must(WriteRetentionPolicy(*catalog_, policy));
    Must(ApplyRetention(services_));
  }

  std::vector<std::string> IdsLeft() {
    return Must(catalog_->Select("SELECT id FROM bundles ORDER BY sequence", {},
                                 [](const SqlRow& row) { return row.Text(0); }));
  }

  std::vector<std::string> Counts() {
    std::vector<std::string> counts;
    for (const Removals& each : Must(ListRemovals(*catalog_)))
      counts.push_back(Format("{} {}", each.reason, each.volume.count));
    return counts;
  }

  // Stores the fixture's bundle with a replay log added, and returns its files without it.
  std::vector<TarEntry> StoreWithLog() {
    std::vector<TarEntry> plain = Untar(bundle_);
    std::vector<TarEntry> entries = plain;
    std::string& manifest = entries.front().content;
    const std::string none = "\"replay\": null";
    manifest.replace(manifest.find(none), none.size(),
                     R"("replay": {"log": "replay_log/log.zst", "log_bytes": 6})");
    entries.push_back({"replay_log/log.zst", Compress("secret")});
    bundle_ = Tar(entries);
    EXPECT_EQ(Patch(Create(bundle_), 0, bundle_), 204);
    return plain;
  }

  std::vector<std::string> Files() { return Must(store_->List("bundles/" + IdOf(token_))); }
};

TEST_F(RemovalTest, TheOldestGoByAgeAndThenBySize) {
  StoreNew();
  now_ += 2 * kDay;
  StoreNew();
  const std::string third = StoreNew();
  const size_t third_size = bundle_.size();
  const std::string fourth = StoreNew();
  Apply({});
  EXPECT_THAT(IdsLeft(), SizeIs(4));
  Apply({.max_age = kDay, .max_size = third_size + bundle_.size()});
  EXPECT_THAT(IdsLeft(), ElementsAre(third, fourth));
  EXPECT_THAT(Files(), SizeIs(2));
  EXPECT_THAT(Counts(), ElementsAre("max_age 1", "max_size 1"));
}

TEST_F(RemovalTest, GoesOnPastOneBatch) {
  const std::string device = IdOf(token_);
  Must(catalog_->Transact([&]() -> Status {
    for (int i = 0; i < 450; ++i) {
      JB_TRY(AddBundle(*catalog_, {.device = device,
                                   .id = std::to_string(i),
                                   .size = 10,
                                   .key = "bundles/gone",
                                   .received = now_ + i}));
    }
    return {};
  }));
  Apply({.max_size = 25});
  EXPECT_THAT(IdsLeft(), ElementsAre("448", "449"));
}

TEST_F(RemovalTest, WhatWasRemovedKeepsItsReceiptAndDoesNotComeBack) {
  StoreNew();
  Apply({.max_size = 1});
  EXPECT_EQ(ReceiptStatus(), 200);
  EXPECT_EQ(Patch(Create(bundle_), 0, bundle_), 204);
  EXPECT_THAT(IdsLeft(), IsEmpty());
  now_ += 2 * kDay;
  Apply({});
  EXPECT_THAT(Files(), IsEmpty());
}

TEST_F(RemovalTest, AReplayLogGoesEarlyAndLeavesASoundBundle) {
  const std::vector<TarEntry> plain = StoreWithLog();
  Apply({});
  ASSERT_TRUE(Stored().at(0).has_payloads);
  now_ += 8 * kDay;
  Apply({});

  const StoredBundle stored = Stored().at(0);
  const std::string tar = GetObject(*store_, stored.key);
  EXPECT_FALSE(stored.has_payloads);
  EXPECT_EQ(stored.sha256, Hex(Sha256::Of(tar)));
  EXPECT_EQ(stored.size, tar.size());
  EXPECT_THAT(Must(bundle::Validate(bundle::MemorySource(tar))).trace_only,
              ::testing::HasSubstr("retention"));
  const std::vector<TarEntry> left = Untar(tar);
  ASSERT_EQ(left.size(), plain.size());
  for (size_t i = 1; i < left.size(); ++i) EXPECT_EQ(left[i].content, plain[i].content) << left[i].name;
  EXPECT_THAT(Files(), ElementsAre(stored.key));
  EXPECT_THAT(Counts(), ElementsAre("payload_age 1"));
  EXPECT_EQ(JsonStringMember(Call("GET", "/api/v1/receipts/" + id_).body, "sha256"),
            Hex(Sha256::Of(bundle_)));
}

TEST_F(RemovalTest, ADamagedBundleGoesWithItsReplayLogButAFailingStoreCostsNothing) {
  StoreWithLog();
  now_ += 8 * kDay;
  store_->refused = "";
  EXPECT_FALSE(ApplyRetention(services_));
  ASSERT_THAT(Files(), ElementsAre(Stored().at(0).key));

  store_->refused.reset();
  PutObject(*store_, Stored().at(0).key, bundle_ + "x");
  Apply({});
  EXPECT_THAT(Files(), IsEmpty());
  EXPECT_THAT(Counts(), ElementsAre("damaged 1"));
}

TEST_F(RemovalTest, SweepsOnlyOldOrphansThatNoUploadMayClaim) {
  StoreNew();
  const std::string device = IdOf(token_);
  PutObject(*store_, Format("bundles/{}/orphan.tar", device), "bytes");
  Apply({});
  EXPECT_THAT(Files(), SizeIs(2));

  now_ += 2 * kDay;
  id_ = std::string(32, 'a');
  Create(bundle_);
  PutObject(*store_, Format("bundles/{}/{}.hash.tar", device, id_), "about to be named");
  Apply({});
  EXPECT_THAT(Files(), ::testing::UnorderedElementsAre(Stored().at(0).key, ::testing::HasSubstr(id_)));
  EXPECT_THAT(Counts(), ElementsAre("orphan 1"));
}

TEST_F(RemovalTest, DeletingADeviceLeavesNothingOfItAndAllOfOthers) {
  const std::string kept = StoreNew();
  token_ = NewDevice();
  const std::string device = IdOf(token_);
  StoreNew();
  ASSERT_EQ(Patch(Create(bundle_), 0, "part"), 204);
  EXPECT_EQ(Must(DeleteDevice(services_, {"test", now_}, device)).bytes, bundle_.size());
  EXPECT_THAT(IdsLeft(), ElementsAre(kept));
  EXPECT_THAT(Must(store_->List("bundles/" + device)), IsEmpty());
  EXPECT_THAT(ChunkKeys(), IsEmpty());
  EXPECT_EQ(ReceiptStatus(), 401);
  EXPECT_EQ(DeleteDevice(services_, {"test", now_}, device).error().system_code, kUnknownId);
}

TEST_F(RemovalTest, ARevokedDeviceStaysRefusedOnceDeleted) {
  const std::string device = IdOf(token_);
  Must(SetRevoked(*catalog_, {"test", now_}, device, true));
  Must(DeleteDevice(services_, {"test", now_}, device));
  EXPECT_EQ(ReceiptStatus(), 403);
}

}  // namespace
}  // namespace jankbox::backend
