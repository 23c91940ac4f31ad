// What the agent remembers of the last ten minutes outside the pool: a summary of each second, and what
// it dropped. People report late, and by then the pool has wrapped.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

#include "events/window.h"

namespace jankbox::agent {

class History {
 public:
  // A time older than all that is kept counts towards the oldest second.
  events::SecondSummary& At(Nanos time);
  void CountLoss(std::string_view reason, uint64_t count, Nanos time);

  // Returns the summaries up to and including the second that holds `end`.
  std::vector<events::SecondSummary> SummariesUntil(Nanos end) const;
  // `begin` is rounded down to a whole second.
  events::Counts LossesSince(Nanos begin) const;
  const events::Counts& total_losses() const { return total_losses_; }

 private:
  struct LossesOfSecond {
    Nanos start;
    events::Counts counts;
  };

  std::deque<events::SecondSummary> seconds_;
  std::deque<LossesOfSecond> losses_;
  events::Counts total_losses_;
};

}  // namespace jankbox::agent
