#include "uploader/spool/eviction_order.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "bundle/read/reader.h"

namespace jankbox::uploader {
namespace {

using events::GlitchKind;
using GlitchClass = std::pair<GlitchKind, std::string>;

// These keep a bundle's row small.
constexpr size_t kMaxWorstGlitches = 8;
constexpr size_t kMaxSubjectBytes = 64;

// From the least valuable up. The best bundle of a kind and subject has its longest glitch, and is the newest
// among equals. The others are repeats.
enum class EvictionRank : uint8_t {
  kSetAside,
  kRepeat,
  kRepeatOfFatal,
  kBest,
  kBestOfFatal,
  kReportSetAside,
  kReport,
};

}  // namespace

std::vector<WorstGlitch> WorstGlitchesOf(bundle::ByteSource bundle) {
  const Result<bundle::Reader> reader = bundle::Reader::Open(std::move(bundle));
  if (!reader) return {};
  std::map<GlitchClass, Nanos> longest;
  for (const bundle::Trigger& trigger : reader->manifest().triggers) {
    const std::optional<GlitchKind> kind = trigger.kind.value();
    if (!kind) continue;
    const std::string subject(
        Truncated(trigger.app.empty() ? trigger.device : trigger.app, kMaxSubjectBytes));
    Nanos& length = longest[{*kind, subject}];
    length =
        std::max(length, events::SeverityOf({.kind = *kind, .start = trigger.start, .end = trigger.end}));
  }
  std::vector<WorstGlitch> glitches;
  glitches.reserve(longest.size());
  for (const auto& [of, length] : longest) glitches.push_back({of.first, of.second, length});
  std::stable_sort(glitches.begin(), glitches.end(),
                   [](const WorstGlitch& a, const WorstGlitch& b) { return a.length > b.length; });
  glitches.resize(std::min(glitches.size(), kMaxWorstGlitches));
  return glitches;
}

std::vector<size_t> EvictionOrder(std::span<const EvictionCandidate> bundles) {
  std::map<GlitchClass, std::pair<Nanos, size_t>> best;
  for (size_t index = 0; index < bundles.size(); ++index) {
    if (bundles[index].set_aside) continue;
    for (const WorstGlitch& glitch : bundles[index].glitches) {
      auto& known = best[{glitch.kind, glitch.subject}];
      known = std::max(known, std::pair(glitch.length, index));
    }
  }

  // Within a rank, the shorter glitch goes first, and then the older bundle.
  const auto worth_of = [&](size_t index) -> std::pair<EvictionRank, Nanos> {
    const EvictionCandidate& bundle = bundles[index];
    if (bundle.is_report)
      return {bundle.set_aside ? EvictionRank::kReportSetAside : EvictionRank::kReport, 0};
    if (bundle.set_aside) return {EvictionRank::kSetAside, 0};
    std::pair<EvictionRank, Nanos> worth = {EvictionRank::kRepeat, 0};
    for (const WorstGlitch& glitch : bundle.glitches) {
      const bool fatal = glitch.length == kNever;
      const EvictionRank if_best = fatal ? EvictionRank::kBestOfFatal : EvictionRank::kBest;
      const EvictionRank if_repeat = fatal ? EvictionRank::kRepeatOfFatal : EvictionRank::kRepeat;
      const bool is_best = best.at({glitch.kind, glitch.subject}).second == index;
      worth = std::max(worth, std::pair(is_best ? if_best : if_repeat, glitch.length));
    }
    return worth;
  };
  std::vector<size_t> order(bundles.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::pair<EvictionRank, Nanos>> worths(bundles.size());
  std::transform(order.begin(), order.end(), worths.begin(), worth_of);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return worths[a] < worths[b]; });
  return order;
}

}  // namespace jankbox::uploader
