// Computes the span of time that a window covers, from the glitches that share it.
#pragma once

#include <optional>
#include <vector>

#include "config/settings.h"
#include "events/glitch.h"

namespace jankbox::agent {

class WindowPlan {
 public:
  explicit WindowPlan(const config::Settings::Capture& limits) : limits_(limits) {}

  // Where capture.max_length cannot hold it all, the lead-in is cut before the glitch is.
  void AddGlitch(const events::Glitch& glitch);
  // A report's window begins at `oldest_in_pool`, the oldest event in the pool, whatever capture.max_length
  // says.
  void AddReport(const events::Glitch& report, Nanos oldest_in_pool, Nanos now);
  // Updates the end of one of this window's glitches. Any other glitch is ignored.
  void Revise(const events::Glitch& glitch);

  Nanos begin() const;
  // While a glitch goes on, this is as late as capture.max_length allows.
  Nanos end() const;
  bool has_report() const { return report_begin_.has_value(); }
  size_t size() const { return glitches_.size(); }
  const std::vector<events::Glitch>& glitches() const { return glitches_; }
  // Returns the severity of the worst glitch, as it stands at `now`.
  Nanos SeverityAt(Nanos now) const;

  // The glitches as they stood at `end`: one that outlasts the window is ongoing.
  std::vector<events::Glitch> GlitchesUntil(Nanos end) const;

 private:
  config::Settings::Capture limits_;
  std::vector<events::Glitch> glitches_;
  std::optional<Nanos> glitch_begin_;
  std::optional<Nanos> report_begin_;
  Nanos least_end_ = 0;
};

}  // namespace jankbox::agent
