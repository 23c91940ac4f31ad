#include "tests/backend/routes_fixture.h"

namespace jankbox::backend {
namespace {

using TusTest = RoutesFixture;

TEST_F(TusTest, AdvertisesItselfAndInsistsOnItsVersion) {
  const Response options = Call("OPTIONS", "/api/v1/uploads", {{"tus-resumable", ""}});
  EXPECT_EQ(options.headers.at("Tus-Extension"), "creation,checksum,expiration,termination");
  const Response old = Call("POST", "/api/v1/uploads", {{"tus-resumable", "0.2.2"}});
  EXPECT_EQ(old.status, 412);
  EXPECT_EQ(old.headers.at("Tus-Version"), "1.0.0");
}

TEST_F(TusTest, RefusesABadCreation) {
  EXPECT_EQ(Call("POST", "/api/v1/uploads", {{"upload-length", "-1"}}).status, 400);
  for (const char* metadata : {"", "id !!!!", "id,id", "a b c", ","}) {
    const Headers headers = {{"upload-length", "1"}, {"upload-metadata", metadata}};
    EXPECT_EQ(Call("POST", "/api/v1/uploads", headers).status, 400) << metadata;
  }
  EXPECT_EQ(Post(bundle_, "../" + id_.substr(3)).status, 400);
  EXPECT_EQ(Post("", id_).status, 422);
  services_.max_bundle_size = bundle_.size() - 1;
  EXPECT_EQ(Post(bundle_, id_).status, 413);
}

TEST_F(TusTest, ABadPatchChangesNothing) {
  const std::string path = Create(bundle_);
  EXPECT_EQ(Patch(path, 1, "abc"), 409);
  EXPECT_EQ(Patch(path, 0, "abc", {{"content-type", "text/plain"}}), 415);
  EXPECT_EQ(Patch(path, 0, "abc", {{"upload-checksum", "crc32 AAAA"}}), 400);
  EXPECT_EQ(Patch(path, 0, "abd", {{"upload-checksum", "sha1 qZk+NkcGgWq6PiVxeFDCbJzQ2J0="}}), 460);
  EXPECT_EQ(Patch(path, 0, bundle_ + "x"), 413);
  EXPECT_EQ(Offset(path), 0);
  EXPECT_THAT(ChunkKeys(), ::testing::IsEmpty());
  EXPECT_THAT(Must(store_->List("drafts")), ::testing::IsEmpty());
  EXPECT_EQ(Patch(path, 0, "abc", {{"upload-checksum", "sha1 qZk+NkcGgWq6PiVxeFDCbJzQ2J0="}}), 204);
}

TEST_F(TusTest, KeepsABrokenBodyUnlessItHadAChecksum) {
  const std::string path = Create(bundle_);
  const std::string part = bundle_.substr(0, 700);
  Complete(BeginPatchAt(path, 0, {{"upload-checksum", "sha256 " + Base64(Sha256::Of(bundle_))}}), part,
           false);
  EXPECT_EQ(Offset(path), 0);
  Complete(BeginPatchAt(path, 0), part, false);
  EXPECT_EQ(Offset(path), 700);
  EXPECT_EQ(Patch(path, 700, bundle_.substr(700)), 204);
  EXPECT_EQ(ReceiptStatus(), 200);
}

TEST_F(TusTest, OfTwoPatchesAtOneOffsetOnlyTheFirstCounts) {
  const std::string path = Create(bundle_);
  Answer late_part = BeginPatchAt(path, 0);
  Answer late_whole = BeginPatchAt(path, 0);
  EXPECT_EQ(Patch(path, 0, bundle_.substr(0, 100)), 204);
  EXPECT_EQ(Complete(std::move(late_part), "other bytes").status, 409);
  EXPECT_EQ(Complete(std::move(late_whole), bundle_).status, 409);
  EXPECT_THAT(ChunkKeys(), ::testing::SizeIs(1));
  EXPECT_EQ(Patch(path, 100, bundle_.substr(100)), 204);
}

TEST_F(TusTest, TerminatesAnUploadAlsoByMethodOverride) {
  const std::string path = Create(bundle_);
  ASSERT_EQ(Patch(path, 0, "abc"), 204);
  EXPECT_EQ(Call("POST", path, {{"x-http-method-override", "DELETE"}}).status, 204);
  EXPECT_EQ(Call("HEAD", path).status, 404);
  EXPECT_THAT(ChunkKeys(), ::testing::IsEmpty());
}

}  // namespace
}  // namespace jankbox::backend
