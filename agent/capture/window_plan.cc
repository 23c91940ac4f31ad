#include "agent/capture/window_plan.h"

#include <algorithm>

#include "agent/triggers/glitch_update.h"

namespace jankbox::agent {

void WindowPlan::AddGlitch(const events::Glitch& glitch) {
  least_end_ = std::max(least_end_, glitch.at);
  const Nanos room_for_after = std::max(least_end_, glitch.end) + limits_.after - limits_.max_length;
  const Nanos wanted = std::max({glitch.start - limits_.before, std::min(glitch.start, room_for_after),
                                 least_end_ - limits_.max_length, Nanos{0}});
  glitch_begin_ = std::min({glitch_begin_.value_or(kNever), wanted, glitch.at});
  glitches_.push_back(glitch);
}

void WindowPlan::AddReport(const events::Glitch& report, Nanos oldest_in_pool, Nanos now) {
  report_begin_ = std::min({report_begin_.value_or(kNever), oldest_in_pool, report.at});
  least_end_ = std::max({least_end_, now, report.at + limits_.after});
  glitches_.push_back(report);
}

void WindowPlan::Revise(const events::Glitch& glitch) {
  for (events::Glitch& known : glitches_) {
    if (!IsSameGlitch(known, glitch)) continue;
    known.end = glitch.end;
    known.ongoing = glitch.ongoing;
  }
}

Nanos WindowPlan::begin() const {
  return std::min(glitch_begin_.value_or(kNever), report_begin_.value_or(kNever));
}

Nanos WindowPlan::end() const {
  if (!glitch_begin_) return least_end_;
  Nanos wanted = 0;
  for (const events::Glitch& glitch : glitches_) {
    wanted = std::max(wanted, glitch.ongoing ? kNever : glitch.end + limits_.after);
  }
  return std::max(least_end_, std::min(wanted, *glitch_begin_ + limits_.max_length));
}

Nanos WindowPlan::SeverityAt(Nanos now) const {
  Nanos worst = 0;
  for (const events::Glitch& glitch : GlitchesUntil(now)) worst = std::max(worst, events::SeverityOf(glitch));
  return worst;
}

std::vector<events::Glitch> WindowPlan::GlitchesUntil(Nanos end) const {
  std::vector<events::Glitch> glitches = glitches_;
  for (events::Glitch& glitch : glitches) {
    glitch.ongoing |= glitch.end > end;
    if (glitch.ongoing) glitch.end = end;
  }
  return glitches;
}

}  // namespace jankbox::agent
