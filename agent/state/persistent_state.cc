#include "agent/state/persistent_state.h"

#include <algorithm>

namespace jankbox::agent {
namespace {

constexpr uint32_t kLedgerFormat = 0x4A424C01;  // "JBL", 1
constexpr size_t kMaxAppsCounted = 256;

}  // namespace

std::optional<PersistentState> PersistentState::Restore(std::string_view saved, const ClockReading& now) {
  auto state = wire::Decode<State>(saved);
  if (!state || state->format != kLedgerFormat || !state->clock.IsSane()) return std::nullopt;
  state->clock.Advance(now);
  for (std::vector<Minute>* minutes : {&state->captures, &state->reports}) {
    std::erase_if(*minutes,
                  [&](const Minute& minute) { return minute.last < 0 || minute.last > state->clock.time(); });
  }
  PersistentState ledger;
  ledger.state_ = std::move(*state);
  return ledger;
}

std::string PersistentState::Save(const ClockReading& now) const {
  State saved = state_;
  saved.format = kLedgerFormat;
  saved.clock.Advance(now);
  return wire::Encode(saved);
}

uint32_t PersistentState::CountRecent(const std::vector<Minute>& minutes, Nanos boot_now) const {
  uint32_t count = 0;
  for (const Minute& minute : minutes) {
    if (state_.clock.TimeAt(boot_now) - minute.last < kDay) count += minute.count;
  }
  return count;
}

std::string_view PersistentState::Objection(bool is_report, const config::Settings::Capture& limits,
                                            Nanos boot_now) const {
  if (is_report)
    return CountRecent(state_.reports, boot_now) >= limits.max_reports_per_day ? "report_cap" : "";
  if (CountRecent(state_.captures, boot_now) >= limits.max_per_day) return "daily_cap";
  const bool cooling = !state_.captures.empty() &&
                       state_.clock.TimeAt(boot_now) - state_.captures.back().last < limits.cooldown;
  return cooling ? "cooldown" : "";
}

void PersistentState::CountCapture(bool is_report, Nanos boot_now, bool new_bundle) {
  const Nanos now = state_.clock.TimeAt(boot_now);
  std::vector<Minute>& minutes = is_report ? state_.reports : state_.captures;
  std::erase_if(minutes, [&](const Minute& minute) { return now - minute.last >= kDay; });
  if (minutes.empty() || minutes.back().last / kMinute != now / kMinute) minutes.emplace_back();
  minutes.back() = {now, minutes.back().count + 1};
  if (!new_bundle) return;
  ++state_.totals.captures;
  state_.usage.CountCapture();
}

events::AppTotals* PersistentState::TotalsOf(const std::string& app) {
  auto& apps = state_.totals.apps;
  return app.empty() || (apps.size() >= kMaxAppsCounted && !apps.contains(app)) ? nullptr : &apps[app];
}

void PersistentState::CountSuppressed(std::string_view reason, const std::string& app) {
  ++state_.totals.suppressed[std::string(reason)];
  if (events::AppTotals* totals = TotalsOf(app)) ++totals->suppressed;
}

void PersistentState::CountFrames(const std::string& app, uint64_t frames) {
  state_.totals.frames += frames;
  if (events::AppTotals* totals = TotalsOf(app)) totals->frames += frames;
  state_.usage.CountFrames(app, frames);
}

void PersistentState::CountRecorded(Nanos duration) {
  state_.totals.recorded += duration;
  state_.usage.CountRecorded(duration);
}

void PersistentState::BeginRun(std::string id, const std::string& boot_id) {
  Runs& runs = state_.runs;
  if (std::exchange(runs.running, true)) ++(runs.boot_id == boot_id ? runs.crashes : runs.unclean_boots);
  runs.boot_id = boot_id;
  runs.lineage.push_back(std::move(id));
  while (runs.lineage.size() > protocol::kMaxLineage) runs.lineage.erase(runs.lineage.begin());
}

}  // namespace jankbox::agent
