// The routes over a real catalog and store, with a clock that the test sets and no network.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "backend/api/routes.h"
#include "backend/catalog/tables/bundles.h"
#include "backend/ingest/tus.h"
#include "base/crypto/digest.h"
#include "base/text.h"
#include "tests/backend/test_backends.h"
#include "tests/bundle/window_builder.h"
#include "tests/support/results.h"

namespace jankbox::backend {

class RoutesFixture : public ::testing::Test {
 protected:
  using Headers = std::map<std::string, std::string>;

  Answer Begin(const std::string& method, const std::string& path, const Headers& headers = {}) {
    Request request{method, path.substr(0, path.find('?')), headers};
    if (request.path != path) request.query = path.substr(request.path.size() + 1);
    request.headers.insert({{"authorization", "Bearer " + token_}, {"tus-resumable", "1.0.0"}});
    return Dispatch(routes_, services_, request);
  }

  static Response Complete(Answer answer, std::string_view body = {}, bool whole = true) {
    if (const auto* response = std::get_if<Response>(&answer)) return *response;
    BodySink& sink = *std::get<std::unique_ptr<BodySink>>(answer);
    const std::optional<Response> early = sink.Add(body);
    return early ? *early : sink.Finish(whole);
  }

  Response Call(const std::string& method, const std::string& path, const Headers& headers = {}) {
    return Complete(Begin(method, path, headers));
  }

  void AddRoutes(const Routes& more) { routes_.insert(routes_.end(), more.begin(), more.end()); }
  std::string NewToken(Role role) {
    return Must(IssueToken(*catalog_, {.role = role, .created = now_})).secret;
  }
  std::string IdOf(const std::string& secret) {
    return Must(FindTokenBySecret(*catalog_, secret)).value().id;
  }

  std::string NewDevice() {
    const Response response = Call("POST", "/api/v1/enrol", {{"authorization", "Bearer " + enrol_token_}});
    return JsonStringMember(response.body, "token").value();
  }

  Response Post(std::string_view bytes, const std::string& id) {
    return Call("POST", "/api/v1/uploads",
                {{"upload-length", std::to_string(bytes.size())},
                 {"upload-metadata", Format("id {},sha256 {}", Base64(id), Base64(Hex(Sha256::Of(bytes))))}});
  }

  // The new upload's path.
  std::string Create(std::string_view bytes) { return "/api/v1/" + Post(bytes, id_).headers.at("Location"); }

  Answer BeginPatchAt(const std::string& path, uint64_t offset, Headers headers = {}) {
    headers.insert(
        {{"content-type", "application/offset+octet-stream"}, {"upload-offset", std::to_string(offset)}});
    return Begin("PATCH", path, headers);
  }

  int Patch(const std::string& path, uint64_t offset, std::string_view body, const Headers& headers = {}) {
    return Complete(BeginPatchAt(path, offset, headers), body).status;
  }

  uint64_t Offset(const std::string& path) {
    return std::stoull(Call("HEAD", path).headers.at("Upload-Offset"));
  }
  int ReceiptStatus() { return Call("GET", "/api/v1/receipts/" + id_).status; }
  std::vector<std::string> ChunkKeys() { return Must(store_->List("chunks")); }
  std::vector<StoredBundle> Stored() { return Must(ListBundles(*catalog_, std::nullopt, 100)); }

  // Another valid bundle with the same id.
  std::string OtherBundleWithSameId() {
    builder_.AddRequests(3);
    return builder_.Bundle();
  }

  TestBackends backends_;
  std::unique_ptr<Catalog> catalog_ = Must(backends_.OpenCatalog());
  std::unique_ptr<RefusingStore> store_ = std::make_unique<RefusingStore>(Must(backends_.OpenStore()));
  Nanos now_ = WallNow();
  Services services_{*catalog_, *store_, [this] { return ++now_; }};
  std::string enrol_token_ = NewToken(Role::kEnroller);
  Routes routes_ = DeviceRoutes();
  std::string token_;
  WindowBuilder builder_ = WindowBuilder::Jank();
  std::string id_ = builder_.window.id;
  std::string bundle_ = builder_.Bundle();

  void SetUp() override {
    AddRoutes(TusRoutes());
    token_ = NewDevice();
  }
};

}  // namespace jankbox::backend
