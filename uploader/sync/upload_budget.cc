#include "uploader/sync/upload_budget.h"

#include <algorithm>

namespace jankbox::uploader {

UploadBudget::UploadBudget(uint64_t daily_bytes, std::string_view saved) : daily_bytes_(daily_bytes) {
  if (auto state = wire::Decode<State>(saved); state && state->clock.IsSane()) state_ = std::move(*state);
  std::erase_if(state_.hours,
                [&](const Hour& hour) { return hour.last < 0 || hour.last > state_.clock.time(); });
}

std::string UploadBudget::Save() const { return wire::Encode(state_); }

void UploadBudget::Advance(const ClockReading& now) {
  state_.clock.Advance(now);
  std::erase_if(state_.hours, [&](const Hour& hour) { return state_.clock.time() - hour.last >= kDay; });
}

uint64_t UploadBudget::Left(bool is_report) const {
  return Share(is_report) - std::min(Share(is_report), Spent());
}

void UploadBudget::Spend(uint64_t bytes) {
  const Nanos now = state_.clock.time();
  std::vector<Hour>& hours = state_.hours;
  if (hours.empty() || hours.back().last / kHour != now / kHour) hours.emplace_back();
  hours.back() = {now, hours.back().bytes + bytes};
}

Nanos UploadBudget::TimeUntilAvailable(bool is_report) const {
  Nanos wait = 0;
  uint64_t spent = Spent();
  for (const Hour& hour : state_.hours) {
    if (spent < Share(is_report)) break;
    spent -= hour.bytes;
    wait = hour.last + kDay - state_.clock.time();
  }
  return wait;
}

uint64_t UploadBudget::Spent() const {
  uint64_t spent = 0;
  for (const Hour& hour : state_.hours) spent += hour.bytes;
  return spent;
}

}  // namespace jankbox::uploader
