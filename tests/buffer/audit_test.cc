// The other tests rely on the audit, so these show that it can fail.
#include "tests/buffer/pool_fixture.h"

namespace jankbox::buffer {
namespace {

class AuditTest : public PoolFixture {
 protected:
  // Audits three blocks that reach the window through `pass`.
  template <class Filter>
  Findings AuditThrough(Filter pass) {
    Fill(0, 3);
    CopiedWindow window;
    const auto keep = window.Request().keep;
    uint64_t place = 0;
    Freezer(*pool_).Copy({.keep = [&](uint64_t, uint64_t, std::span<const uint64_t> words) {
      pass(place++, std::vector(words.begin(), words.end()), keep);
    }});
    return window.Audit(std::array{sources_[0].progress()}, 0);
  }
};
JB_ON_BOTH_PATHS(AuditTest);

TEST_P(AuditTest, FindsAMissingBlock) {
  const Findings findings = AuditThrough([](uint64_t place, const auto& words, const auto& keep) {
    if (place != 1) keep(place, 0, words);
  });
  EXPECT_EQ(findings.missing, 1);
}

TEST_P(AuditTest, FindsARepeatedBlock) {
  const Findings findings = AuditThrough([](uint64_t place, const auto& words, const auto& keep) {
    keep(place, 0, words);
    if (place == 1) keep(9, 0, words);
  });
  EXPECT_EQ(findings.repeated, kPerBlock);
}

TEST_P(AuditTest, FindsAChangedWord) {
  const Findings findings = AuditThrough([](uint64_t place, auto words, const auto& keep) {
    words[place] ^= 1;
    keep(place, 0, words);
  });
  EXPECT_EQ(findings.torn, 3);
}

}  // namespace
}  // namespace jankbox::buffer
