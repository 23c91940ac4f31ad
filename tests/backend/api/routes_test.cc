#include "tests/backend/routes_fixture.h"

namespace jankbox::backend {
namespace {

using RoutesTest = RoutesFixture;

TEST_F(RoutesTest, OnlyTheHealthCheckAnswersWithoutAToken) {
  const std::vector<std::string> paths = {"/",
                                          "/nowhere",
                                          "/healthz/more",
                                          "/api/v1/enrol",
                                          "/api/v1/uploads",
                                          Create(bundle_),
                                          "/api/v1/receipts/" + id_};
  for (const std::string& authorization :
       std::vector<std::string>{"", "Bearer", "Bearer x", "Basic " + token_}) {
    for (const char* method : {"GET", "HEAD", "POST", "PATCH", "DELETE", "OPTIONS"}) {
      for (const std::string& path : paths) {
        EXPECT_EQ(Call(method, path, {{"authorization", authorization}}).status, 401)
            << method << " " << path;
      }
    }
  }
  EXPECT_EQ(Call("GET", "/healthz", {{"authorization", ""}}).status, 200);
}

TEST_F(RoutesTest, EachKindOfTokenDoesOnlyItsOwnJob) {
  EXPECT_EQ(Call("POST", "/api/v1/enrol").status, 403);
  token_ = enrol_token_;
  EXPECT_EQ(Post(bundle_, id_).status, 403);
  EXPECT_EQ(ReceiptStatus(), 403);
}

TEST_F(RoutesTest, ADeviceSeesNothingOfAnothers) {
  ASSERT_EQ(Patch(Create(bundle_), 0, bundle_), 204);
  const std::string path = Create(bundle_);
  const std::string owner = std::exchange(token_, NewDevice());
  EXPECT_EQ(Call("HEAD", path).status, 404);
  EXPECT_EQ(Patch(path, 0, "x"), 404);
  EXPECT_EQ(Call("DELETE", path).status, 404);
  EXPECT_EQ(ReceiptStatus(), 404);
  token_ = owner;
  EXPECT_EQ(Offset(path), 0);
  EXPECT_EQ(ReceiptStatus(), 200);
}

}  // namespace
}  // namespace jankbox::backend
