#include "net/url.h"

#include <gtest/gtest.h>

namespace jankbox::net {
namespace {

constexpr const char* kEndpoint = "https://fleet.example/jb/api/v1/uploads";

TEST(UrlTest, ResolvesRelativeAndSameOriginLocations) {
  EXPECT_EQ(ResolveWithinOrigin(kEndpoint, "uploads/7"), "https://fleet.example/jb/api/v1/uploads/7");
  EXPECT_EQ(ResolveWithinOrigin(kEndpoint, "/files/7"), "https://fleet.example/files/7");
  EXPECT_EQ(ResolveWithinOrigin(kEndpoint, "//fleet.example/7"), "https://fleet.example/7");
  EXPECT_TRUE(ResolveWithinOrigin(kEndpoint, "https://FLEET.example:443/7"));
}

TEST(UrlTest, RefusesEveryOtherOrigin) {
  for (const char* location :
       {"", "http://fleet.example/7", "http://fleet.example:443/7", "https://fleet.example:8443/7",
        "//other.example/7", "https://fleet.example.other.example/7", "https://fleet.example@other.example/7",
        "https://user@fleet.example/7"}) {
    EXPECT_EQ(ResolveWithinOrigin(kEndpoint, location), std::nullopt) << location;
  }
}

TEST(UrlTest, BareAddressesAreForTheHostBeforeThem) {
  EXPECT_EQ(ResolveEntries(kEndpoint, {"192.0.2.1", "[::1]", "proxy.example:3128:[::2]", "192.0.2.2",
                                       "fleet.example:443:192.0.2.3"}),
            (std::vector<std::string>{"fleet.example:443:192.0.2.1,[::1],192.0.2.3",
                                      "proxy.example:3128:[::2],192.0.2.2"}));
  EXPECT_TRUE(ResolveEntries("https://[::1]:8443", {"192.0.2.1"}).empty());
}

TEST(UrlTest, KnowsLoopback) {
  EXPECT_TRUE(IsLoopbackUrl("https://127.0.0.2:8443"));
  EXPECT_TRUE(IsLoopbackUrl("https://[::1]:8443"));
  EXPECT_TRUE(IsLoopbackUrl("https://localhost"));
  EXPECT_FALSE(IsLoopbackUrl("https://127.example"));
}

}  // namespace
}  // namespace jankbox::net
