#include "import/output/glitch_list.h"

#include <algorithm>
#include <utility>

namespace jankbox::importer {
namespace {

bool LastsLonger(const bundle::Trigger& a, const bundle::Trigger& b) {
  return a.end - a.start > b.end - b.start;
}

}  // namespace

void GlitchList::Add(bundle::Trigger trigger) {
  kept_.push_back(std::move(trigger));
  std::push_heap(kept_.begin(), kept_.end(), LastsLonger);
  if (kept_.size() <= kMaxGlitches) return;
  std::pop_heap(kept_.begin(), kept_.end(), LastsLonger);
  kept_.pop_back();
  ++left_out_;
}

void GlitchList::AddSlowRequest(const std::string& device, Nanos end, Nanos latency, uint32_t pid,
                                uint32_t tid) {
  bundle::Trigger trigger{.kind = events::GlitchKind::kSlowIo,
                          .at = end,
                          .start = std::max<Nanos>(end - latency, 0),
                          .end = end,
                          .pid = pid,
                          .tid = tid,
                          .device = device};
  if (stalls_.size() >= kMaxGlitches && !stalls_.contains(device)) return Add(std::move(trigger));
  const auto [place, is_new] = stalls_.try_emplace(device);
  DeviceStall& stall = place->second;
  const bool goes_on = !is_new && trigger.start < stall.end;
  if (!is_new && !goes_on) Add(stall.slowest);
  if (!goes_on || LastsLonger(trigger, stall.slowest)) stall.slowest = std::move(trigger);
  stall.end = end;
}

void GlitchList::MoveInto(bundle::Manifest& manifest) {
  for (auto& [device, stall] : stalls_) Add(std::move(stall.slowest));
  std::stable_sort(kept_.begin(), kept_.end(),
                   [](const bundle::Trigger& a, const bundle::Trigger& b) { return a.at < b.at; });
  manifest.triggers = std::move(kept_);
  manifest.thresholds["slow_io"] = slow_io_;
  if (left_out_ == 0) return;
  manifest.totals.suppressed["import_limit"] = left_out_;
  manifest.missing.push_back(
      Format("only the {} longest glitches are listed; {} shorter ones are not", kMaxGlitches, left_out_));
}

}  // namespace jankbox::importer
