#include "agent/state/usage_log.h"

#include <algorithm>

#include "base/text.h"
#include "protocol/agent_messages.h"

namespace jankbox::agent {
namespace {

// Periods and their apps together: months away from the server, for a device with a few apps.
constexpr size_t kMaxUsageEntries = 512;

}  // namespace

uint64_t UsageLog::Begin(protocol::UsagePeriod period) {
  protocol::UsagePeriod ended = std::exchange(open_, std::move(period));
  if (ended.recorded > 0 || ended.captures > 0 || !ended.apps.empty()) final_.push_back(std::move(ended));
  size_t entries = 0;
  for (const protocol::UsagePeriod& held : final_) entries += 1 + held.apps.size();
  uint64_t dropped = 0;
  // The shortest go first, so that an agent that keeps restarting does not push out whole days.
  for (; entries > kMaxUsageEntries; ++dropped) {
    const auto shortest = std::min_element(
        final_.begin(), final_.end(), [](const auto& a, const auto& b) { return a.recorded < b.recorded; });
    entries -= 1 + shortest->apps.size();
    final_.erase(shortest);
  }
  return dropped;
}

events::AppTotals& UsageLog::TotalsOf(const std::string& raw_name) {
  // As it will be sent, so that two names do not become one on the way.
  const std::string app(Truncated(ValidUtf8(raw_name), protocol::kMaxNameBytes));
  const bool has_room = open_.apps.size() < protocol::kMaxAppsInPeriod || open_.apps.contains(app);
  return open_.apps[has_room ? app : std::string()];
}

std::vector<protocol::UsagePeriod> UsageLog::ToSend() const {
  std::vector<protocol::UsagePeriod> periods = {open_};
  for (size_t at = 0; at < final_.size() && periods.size() < protocol::kMaxPeriodsInCheckin; ++at)
    periods.push_back(final_[at]);
  return periods;
}

void UsageLog::Forget(const std::vector<std::string>& final_ids) {
  std::erase_if(final_, [&](const protocol::UsagePeriod& period) {
    return std::find(final_ids.begin(), final_ids.end(), period.id) != final_ids.end();
  });
}

}  // namespace jankbox::agent
