#include "base/text.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/crypto/digest.h"
#include "base/units.h"
#include "tests/support/results.h"

namespace jankbox {
namespace {

TEST(Text, InvalidUtf8IsReplacedByteForByte) {
  EXPECT_EQ(ValidUtf8("caf\xC3\xA9"), "café");
  EXPECT_EQ(ValidUtf8("a\xE6\xAD"), "a��");
  EXPECT_EQ(ValidUtf8("\xC0\xAF\xED\xA0\x80"), "�����");
}

TEST(Text, PrintableCannotSteerATerminal) {
  EXPECT_EQ(Printable("a\x1b[2J\n\xC2\x9Bé"), "a\\x1b[2J\\x0a\\xc2\\x9bé");
}

TEST(Text, TruncationKeepsCharactersWhole) { EXPECT_EQ(Truncated("a€b", 3), "a"); }

TEST(Units, ReadAsPeopleWriteThem) {
  EXPECT_EQ(Must(ParseSize(" 16 mib")), 16 * kMiB);
  EXPECT_EQ(Must(ParseSize("1.5MB")), 1'500'000u);
  EXPECT_EQ(Must(ParseDuration("0.25S")), 250 * kMillisecond);
  EXPECT_EQ(Must(ParseDuration("0")), 0);
}

TEST(Units, RefuseWhatIsAmbiguous) {
  EXPECT_THAT(ErrorOf(ParseSize("16")), testing::HasSubstr("no unit"));
  EXPECT_THAT(ErrorOf(ParseDuration("1,5s")), testing::HasSubstr("cannot read"));
  EXPECT_THAT(ErrorOf(ParseDuration("-1s")), testing::HasSubstr("cannot read"));
  EXPECT_THAT(ErrorOf(ParseDuration("99999999999d")), testing::HasSubstr("too large"));
}

TEST(Digest, MatchesPublishedVectors) {
  EXPECT_EQ(Hex(Sha256::Of("abc")), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(Hex(HmacSha256("Jefe", "what do ya want for nothing?")),  // RFC 4231, case 2
            "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843");
}

RC_GTEST_PROP(Base64, RoundTrips, (const std::string& bytes)) {
  RC_ASSERT(FromBase64(Base64(bytes)).value() == bytes);
}

TEST(Base64, RefusesMalformedText) {
  for (const char* text : {"QQ", "Q=Q=", "Q===", "QQ!=", "    QUJD"}) EXPECT_FALSE(FromBase64(text)) << text;
}

TEST(PercentEncoded, KeepsOnlyUnreservedCharacters) {
  EXPECT_EQ(PercentEncoded("aZ9-._~"), "aZ9-._~");
  EXPECT_EQ(PercentEncoded("a/b c+&%\xC3\xA9"), "a%2Fb%20c%2B%26%25%C3%A9");
  EXPECT_EQ(PercentEncoded(std::string(1, '\0')), "%00");
}

}  // namespace
}  // namespace jankbox
