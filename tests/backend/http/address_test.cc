#include "backend/http/address.h"

#include <gtest/gtest.h>

#include "tests/support/results.h"

namespace jankbox::backend {
namespace {

TEST(AddressTest, ReadsServerUrls) {
  EXPECT_EQ(Must(ParseServerUrl("https://Fleet.example/")).Url(), "https://fleet.example:443");
  EXPECT_EQ(Must(ParseServerUrl("https://[::1]:8443")).host, "::1");
  EXPECT_EQ(Must(ParseServerUrl("https://[::1]")).Url(), "https://[::1]:443");
}

TEST(AddressTest, RefusesWhatCannotGoIntoACertificate) {
  for (const char* url :
       {"", "host:1", "http://host", "https://", "https://host:0", "https://host:65536", "https://host/path",
        "https://a,DNS:b", "https://::1", "https://1.2.3.999", "https://["}) {
    EXPECT_FALSE(ParseServerUrl(url)) << url;
  }
}

TEST(AddressTest, ListensOnlyOnAnIpAddressAndPort) {
  EXPECT_EQ(Must(ParseListenAddress("localhost:0")).Text(), "127.0.0.1:0");
  EXPECT_EQ(Must(ParseListenAddress("[::]:80")).Text(), "[::]:80");
  for (const char* text : {"8443", "127.0.0.1", "fleet.example:1"})
    EXPECT_FALSE(ParseListenAddress(text)) << text;
}

}  // namespace
}  // namespace jankbox::backend
