#include "agent/capture/history.h"

#include <algorithm>

namespace jankbox::agent {
namespace {

constexpr Nanos kHistorySpan = 10 * kMinute;

Nanos StartOfSecond(Nanos time) { return time - time % kSecond; }

template <class Entry>
Entry& EntryAt(std::deque<Entry>& entries, Nanos time) {
  const Nanos start = StartOfSecond(time);
  if (entries.empty() || start > entries.back().start) {
    entries.push_back({start});
    while (entries.front().start <= start - kHistorySpan) entries.pop_front();
  }
  auto entry = entries.end() - 1;
  while (entry != entries.begin() && entry->start > start) --entry;
  return entry->start < start ? *entries.insert(entry + 1, {start}) : *entry;
}

}  // namespace

events::SecondSummary& History::At(Nanos time) { return EntryAt(seconds_, time); }

void History::CountLoss(std::string_view reason, uint64_t count, Nanos time) {
  if (count == 0) return;
  EntryAt(losses_, time).counts[std::string(reason)] += count;
  total_losses_[std::string(reason)] += count;
}

std::vector<events::SecondSummary> History::SummariesUntil(Nanos end) const {
  const auto later = [&](const events::SecondSummary& second) { return second.start > end; };
  return {seconds_.begin(), std::find_if(seconds_.begin(), seconds_.end(), later)};
}

events::Counts History::LossesSince(Nanos begin) const {
  events::Counts sum;
  for (const LossesOfSecond& second : losses_) {
    if (second.start < StartOfSecond(begin)) continue;
    for (const auto& [reason, count] : second.counts) sum[reason] += count;
  }
  return sum;
}

}  // namespace jankbox::agent
