#include "replay/dual/message_link.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "protocol/dual_messages.h"
#include "tests/replay/dual/memory_link.h"
#include "tests/support/results.h"

namespace jankbox::replay {
namespace {

using ::testing::HasSubstr;

RC_GTEST_PROP(MessageLinkTest, MessagesArriveWholeHoweverTheBytesAreSplit,
              (const std::vector<std::string>& texts, uint64_t event)) {
  MemoryLink link;
  link.step = *rc::gen::inRange(1, 40);
  MessageLink messages(link, kMinute, 0);
  for (const std::string& text : texts) messages.Send(protocol::ToServer(protocol::EarlyAnswer{event, text}));
  Must(messages.Tick(0));
  for (const std::string& text : texts) {
    const auto answer = std::get<protocol::EarlyAnswer>(Must(messages.Receive<protocol::ToServer>()).value());
    RC_ASSERT(answer.event == event && answer.bytes == text);
  }
  RC_ASSERT(!Must(messages.Receive<protocol::ToServer>()));
}

RC_GTEST_PROP(MessageLinkTest, AMessageThatIsCutShortIsAwaited, (const std::string& text)) {
  MemoryLink link;
  MessageLink messages(link, kMinute, 0);
  messages.Send(protocol::ToDevice(protocol::ServerOutput{true, text}));
  Must(messages.Tick(0));
  const size_t cut = *rc::gen::inRange<size_t>(0, link.bytes.size());
  const std::string rest = link.bytes.substr(cut);
  link.bytes.resize(cut);
  RC_ASSERT(!Must(messages.Receive<protocol::ToDevice>()));
  link.bytes = rest;
  RC_ASSERT(std::get<protocol::ServerOutput>(Must(messages.Receive<protocol::ToDevice>()).value()).bytes ==
            text);
}

RC_GTEST_PROP(MessageLinkTest, ADamagedMessageIsReadOrCalledMalformed, (const std::string& text, char byte)) {
  MemoryLink link;
  MessageLink messages(link, kMinute, 0);
  messages.Send(protocol::ToServer(protocol::LogPiece{true, text, text, true}));
  Must(messages.Tick(0));
  link.bytes[*rc::gen::inRange<size_t>(sizeof(uint32_t), link.bytes.size())] = byte;
  const Result<std::optional<protocol::ToServer>> message = messages.Receive<protocol::ToServer>();
  RC_ASSERT((message ? message->has_value() : message.error().system_code == EBADMSG));
}

TEST(MessageLinkTest, AHugeMessageIsRefusedBeforeItArrives) {
  MemoryLink link;
  link.bytes = std::string("\1\0\2\0", 4);
  EXPECT_THAT(ErrorOf(MessageLink(link, kMinute, 0).Receive<protocol::ToDevice>()),
              HasSubstr("over 128 KiB"));
}

TEST(MessageLinkTest, HeartbeatsKeepAnIdleLinkAliveAndSilenceEndsIt) {
  MemoryLink link;
  MessageLink messages(link, kMinute, 0);
  Must(messages.Tick(50 * kSecond));
  EXPECT_TRUE(
      std::holds_alternative<protocol::Heartbeat>(Must(messages.Receive<protocol::ToDevice>()).value()));
  Must(messages.Tick(100 * kSecond));
  Must(messages.Tick(200 * kSecond, /*reading=*/false));
  EXPECT_THAT(ErrorOf(messages.Tick(261 * kSecond)), HasSubstr("said nothing for 1 min"));
}

}  // namespace
}  // namespace jankbox::replay
