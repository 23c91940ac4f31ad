// What the URLs of --catalog and --store mean. Nothing here connects.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/backend/test_backends.h"

namespace jankbox::backend {
namespace {

using ::testing::HasSubstr;

TEST(BackendUrls, ACatalogMustNameItsServerAndNoPassword) {
  for (const char* url : {"postgresql://me@db.test/fleet", "postgres:///fleet?host=/run/postgresql",
                          "postgresql://?service=fleet", "postgresql://db.test/fleet?user=me@example.test"}) {
    EXPECT_EQ(ErrorOf(CheckPostgresUrl(url)), "") << url;
  }
  EXPECT_THAT(ErrorOf(CheckPostgresUrl("postgresql:///fleet")), HasSubstr("names no server"));
  for (const char* url : {"postgresql://me:a/b@db.test/fleet", "postgresql://me:a@b@db.test/fleet"})
    EXPECT_THAT(ErrorOf(CheckPostgresUrl(url)), HasSubstr("holds a password")) << url;
}

TEST(BackendUrls, AStoreHasNoDefaultEndpoint) {
  unsetenv("AWS_ENDPOINT_URL");
  unsetenv("AWS_ENDPOINT_URL_S3");
  EXPECT_THAT(ErrorOf(ParseS3Url("s3://fleet")), HasSubstr("no endpoint"));
  setenv("AWS_ENDPOINT_URL", "https://variable.test/", 1);
  EXPECT_EQ(Must(ParseS3Url("s3://fleet")).endpoint, "https://variable.test");
  EXPECT_EQ(Must(ParseS3Url("s3://fleet?endpoint=https://option.test")).endpoint, "https://option.test");
  unsetenv("AWS_ENDPOINT_URL");
}

TEST(BackendUrls, AStoresSavedUrlMeansTheSame) {
  const std::string given =
      "s3://fleet/a/b/?endpoint=https%3A%2F%2Fs3.test:9000&region=eu-1&credentials=/my%20keys%26";
  const S3Location saved = Must(ParseS3Url(Must(ParseS3Url(given)).Url()));
  EXPECT_EQ(std::tie(saved.bucket, saved.prefix, saved.endpoint, saved.region, saved.credentials_file),
            std::tuple("fleet", "a/b/", "https://s3.test:9000", "eu-1", "/my keys&"));
}

}  // namespace
}  // namespace jankbox::backend
