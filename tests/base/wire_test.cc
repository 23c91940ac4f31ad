#include "base/wire.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace jankbox {
namespace {

struct OldMessage {
  int64_t number = 0;
  std::string text;
  JB_WIRE_FIELDS(number, text)
};

struct NewMessage {
  int64_t number = 0;
  std::string text;
  std::map<std::string, std::vector<uint32_t>> added = {{"default", {}}};
  JB_WIRE_FIELDS(number, text, added)
};

RC_GTEST_PROP(Wire, RoundTrips,
              (int64_t number, const std::string& text, const std::vector<uint32_t>& list)) {
  const NewMessage sent{number, text, {{text, list}}};
  const auto received = wire::Decode<NewMessage>(wire::Encode(sent));
  RC_ASSERT(received.has_value());
  RC_ASSERT(received->WireFields() == sent.WireFields());
}

TEST(Wire, AppendedMembersAreCompatibleBothWays) {
  EXPECT_EQ(wire::Decode<OldMessage>(wire::Encode(NewMessage{-5, "x"})).value().number, -5);
  EXPECT_TRUE(wire::Decode<NewMessage>(wire::Encode(OldMessage{-5, "x"})).value().added.contains("default"));
}

TEST(Wire, RefusesEveryTruncation) {
  const std::string bytes = wire::Encode(NewMessage{1 << 30, "some text"});
  for (size_t length = 0; length < bytes.size(); ++length) {
    EXPECT_FALSE(wire::Decode<NewMessage>(bytes.substr(0, length))) << length;
  }
}

TEST(Wire, RefusesWhatDoesNotFit) {
  EXPECT_FALSE(wire::Decode<uint8_t>(wire::Encode(uint32_t{256})));
  EXPECT_FALSE(wire::Decode<std::vector<std::string>>(wire::Encode(~uint64_t{0})));
  EXPECT_FALSE((wire::Decode<std::variant<OldMessage, NewMessage>>(std::string("\x02\x00", 2))));
}

}  // namespace
}  // namespace jankbox
