#include "uploader/spool/eviction_order.h"

#include <gmock/gmock.h>

namespace jankbox::uploader {
namespace {

using enum events::GlitchKind;

EvictionCandidate BundleOf(events::GlitchKind kind, const char* app, Nanos milliseconds) {
  return {.glitches = {{kind, app, events::SeverityOf({.kind = kind, .end = milliseconds * kMillisecond})}}};
}

TEST(EvictionOrder, RunsFromRefusedBundlesToReports) {
  const std::vector<EvictionCandidate> bundles = {
      {.is_report = true},          BundleOf(kCrash, "a", 0),  // The next one makes it a repeat.
      BundleOf(kCrash, "a", 0),     BundleOf(kFreeze, "a", 5000),
      BundleOf(kJank, "b", 110),    BundleOf(kFreeze, "a", 3000),
      BundleOf(kFreeze, "a", 2100), {.set_aside = true, .glitches = {{kFreeze, "a", kMinute}}},
      BundleOf(kReset, "", 0),      BundleOf(kOomKill, "a", 0)};
  EXPECT_THAT(EvictionOrder(bundles), testing::ElementsAre(7, 6, 5, 1, 4, 3, 2, 8, 9, 0));
}

TEST(EvictionOrder, ABundleIsWorthItsMostValuableGlitch) {
  const std::vector<EvictionCandidate> bundles = {
      {.glitches = {{kJank, "a", kSecond / 5}, {kSlowIo, "8:0", kSecond}}},
      BundleOf(kJank, "a", 900),
      BundleOf(kJank, "a", 800)};
  EXPECT_THAT(EvictionOrder(bundles), testing::ElementsAre(2, 1, 0));
}

}  // namespace
}  // namespace jankbox::uploader
