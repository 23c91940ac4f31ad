#include "analysis/fleet/repeats.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <vector>

#include "analysis/trace/trace.h"
#include "events/glitch.h"

namespace jankbox::fleet {
namespace {

bool HoldsMiddleOf(analysis::Span outer, analysis::Span inner) {
  const Nanos middle = inner.begin + inner.length() / 2;
  return outer.begin <= middle && middle <= outer.end;
}

// The stalls that have been counted, by their subject or by their cause.
class CountedStalls {
 public:
  void Add(uint32_t id, analysis::Span span, size_t original) {
    if (id != 0) stalls_.emplace(std::pair(id, span.begin), std::pair(span.end, original));
  }

  std::optional<size_t> Find(uint32_t id, analysis::Span span) const {
    // Counted stalls of one subject never lie inside each other, so a match is among the last few to begin.
    constexpr int kMostSteps = 64;
    auto next = stalls_.upper_bound({id, span.end});
    for (int step = 0; step < kMostSteps && next != stalls_.begin(); ++step) {
      const auto& [key, value] = *--next;
      if (key.first != id) break;
      const analysis::Span counted{key.second, value.first};
      if (HoldsMiddleOf(counted, span) || HoldsMiddleOf(span, counted)) return value.second;
    }
    return std::nullopt;
  }

 private:
  // From the id and the start, to the end and the original's index.
  std::multimap<std::pair<uint32_t, Nanos>, std::pair<Nanos, size_t>> stalls_;
};

bool IsFromReport(const SeenGlitch& glitch) {
  return glitch.sighting->kind == NameOf(events::GlitchKind::kReport);
}

}  // namespace

void FindRepeats(std::span<SeenGlitch> glitches) {
  std::vector<size_t> order(glitches.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return std::pair(IsFromReport(glitches[a]), glitches[b].duration) <
           std::pair(IsFromReport(glitches[b]), glitches[a].duration);
  });
  CountedStalls by_subject, by_cause;
  for (const size_t index : order) {
    SeenGlitch& glitch = glitches[index];
    const Sighting& sighting = *glitch.sighting;
    const analysis::Span span{sighting.start, sighting.start + std::max<Nanos>(glitch.duration, 0)};
    const std::optional<size_t> same_subject = by_subject.Find(sighting.subject, span);
    const std::optional<size_t> same_cause =
        IsFromReport(glitch) ? by_cause.Find(sighting.cause, span) : std::nullopt;
    glitch.original = same_subject.value_or(same_cause.value_or(index));
    // A stall may have gone on after its trigger's window closed, and a later report then shows more of it.
    Nanos& counted = glitches[glitch.original].duration;
    if (glitch.original != index && !(same_subject && glitch.duration > counted)) continue;
    counted = glitch.duration;
    by_subject.Add(sighting.subject, span, glitch.original);
    by_cause.Add(sighting.cause, span, glitch.original);
  }
}

}  // namespace jankbox::fleet
