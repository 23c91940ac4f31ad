#include "backend/ingest/ingest.h"

#include "tests/backend/routes_fixture.h"

namespace jankbox::backend {
namespace {

using IngestTest = RoutesFixture;

TEST_F(IngestTest, StoresABundleOnceHoweverOftenItIsSent) {
  for (int round = 0; round < 2; ++round) {
    const std::string path = Create(bundle_);
    EXPECT_EQ(Patch(path, 0, bundle_.substr(0, 1000)), 204);
    EXPECT_EQ(Patch(path, 1000, bundle_.substr(1000)), 204);
    EXPECT_EQ(Offset(path), bundle_.size());
  }
  ASSERT_THAT(Stored(), ::testing::SizeIs(1));
  EXPECT_EQ(Stored()[0].triggers, "jank");
  EXPECT_EQ(JsonStringMember(Call("GET", "/api/v1/receipts/" + id_).body, "sha256"),
            Hex(Sha256::Of(bundle_)));
  EXPECT_THAT(ChunkKeys(), ::testing::IsEmpty());
}

TEST_F(IngestTest, RefusesOtherContentUnderAStoredId) {
  const std::string other = OtherBundleWithSameId();
  const std::string begun_earlier = Create(other);
  ASSERT_EQ(Patch(Create(bundle_), 0, bundle_), 204);
  EXPECT_EQ(Post(other, id_).status, 422);
  EXPECT_EQ(Patch(begun_earlier, 0, other), 422);
  EXPECT_THAT(Must(store_->List("bundles/" + Stored().at(0).device)),
              ::testing::ElementsAre(Stored()[0].key));
  EXPECT_EQ(Stored()[0].sha256, Hex(Sha256::Of(bundle_)));
}

TEST_F(IngestTest, RefusesWhatIsNotTheDeclaredBundle) {
  const std::string text = "not a tar";
  EXPECT_EQ(Patch(Create(text), 0, text), 422);
  const std::string stranger = WindowBuilder::Jank().Bundle();
  EXPECT_EQ(Patch(Create(stranger), 0, stranger), 422);

  const std::string path = Create(bundle_);
  bundle_.back() = 'x';
  EXPECT_EQ(Patch(path, 0, bundle_), 460);
  EXPECT_EQ(Call("HEAD", path).status, 404);
  EXPECT_THAT(Stored(), ::testing::IsEmpty());
  EXPECT_THAT(ChunkKeys(), ::testing::IsEmpty());
}

TEST_F(IngestTest, ALostChunkIsNotBlamedOnTheBundle) {
  const std::string path = Create(bundle_);
  ASSERT_EQ(Patch(path, 0, bundle_.substr(0, 1000)), 204);
  Must(store_->Remove(ChunkKeys().at(0)));
  EXPECT_EQ(Patch(path, 1000, bundle_.substr(1000)), 460);
  EXPECT_EQ(Patch(Create(bundle_), 0, bundle_), 204);
}

TEST_F(IngestTest, ALastChunkThatIsOvertakenIsNotTakenForDamage) {
  struct OvertakenStore : RefusingStore {
    using RefusingStore::RefusingStore;
    Result<bundle::ByteSource> Read(const std::string& key) override {
      if (rival) std::exchange(rival, nullptr)();
      return RefusingStore::Read(key);
    }
    std::function<void()> rival;
  } slow(Must(backends_.OpenStore()));
  const Services other_server{*catalog_, slow};
  const std::string path = Create(bundle_), rest = bundle_.substr(1000);
  ASSERT_EQ(Patch(path, 0, bundle_.substr(0, 1000)), 204);
  slow.rival = [&] { EXPECT_EQ(Patch(path, 1000, rest), 204); };

  const Upload upload = Must(FindUpload(*catalog_, path.substr(path.rfind('/') + 1))).value();
  const std::unique_ptr<Store::Draft> draft = Must(slow.NewDraft());
  Must(draft->Append(rest));
  EXPECT_EQ(Must(IngestChunk(other_server, upload, *draft, rest.size(), upload.expires)).outcome,
            Ingested::Outcome::kOffsetMoved);
  EXPECT_EQ(Offset(path), bundle_.size());
  EXPECT_THAT(Stored(), ::testing::SizeIs(1));
  EXPECT_THAT(ChunkKeys(), ::testing::IsEmpty());
}

TEST_F(IngestTest, AcknowledgesNothingThatTheStoreDidNotTake) {
  const std::string path = Create(bundle_);
  ASSERT_EQ(Patch(path, 0, bundle_.substr(0, 1000)), 204);
  store_->refused = "bundles/";
  EXPECT_EQ(Patch(path, 1000, bundle_.substr(1000)), 503);
  EXPECT_EQ(Offset(path), 1000);
  EXPECT_EQ(ReceiptStatus(), 404);
  store_->refused.reset();
  EXPECT_EQ(Patch(path, 1000, bundle_.substr(1000)), 204);
  EXPECT_EQ(ReceiptStatus(), 200);
}

TEST_F(IngestTest, AbandonedUploadsExpireWithTheirChunks) {
  services_.upload_lifetime = kDay;
  const std::string abandoned = Create(bundle_);
  const std::string active = Create(bundle_);
  ASSERT_EQ(Patch(abandoned, 0, bundle_.substr(0, 10)), 204);
  now_ += 20 * kHour;
  ASSERT_EQ(Patch(active, 0, bundle_.substr(0, 10)), 204);
  Must(ExpireUploads(services_));
  EXPECT_THAT(ChunkKeys(), ::testing::SizeIs(2));

  now_ += 20 * kHour;
  EXPECT_EQ(Call("HEAD", abandoned).status, 404);
  Must(ExpireUploads(services_));
  EXPECT_THAT(ChunkKeys(), ::testing::SizeIs(1));
  EXPECT_EQ(Patch(active, 10, bundle_.substr(10)), 204);
}

}  // namespace
}  // namespace jankbox::backend
