// How a trace's contents are grouped and captioned on a timeline, in every export. Results point into the
// trace or verdict that they came from, and captions can be any bytes.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <queue>
#include <string>
#include <utility>
#include <vector>

#include "analysis/diagnosis/verdict.h"

namespace jankbox::report {

struct GlitchSpan {
  analysis::Span span;
  const analysis::Glitch* glitch = nullptr;
};

// Each glitch, followed by the stalls that explain it.
std::vector<GlitchSpan> GlitchSpans(const analysis::Verdict& verdict);

// By index into Trace::apps or Trace::devices.
std::map<uint32_t, std::vector<const analysis::Frame*>> FramesByApp(const analysis::Trace& trace);
std::map<uint32_t, std::vector<const analysis::Request*>> RequestsByDevice(const analysis::Trace& trace);
using CounterKey = std::pair<uint32_t, analysis::TextId>;  // The app and the counter's name.
std::map<CounterKey, std::vector<const analysis::Mark*>> CountersByName(const analysis::Trace& trace);

template <class Item>
std::vector<const Item*> PointersTo(const std::vector<Item>& items) {
  std::vector<const Item*> pointers;
  pointers.reserve(items.size());
  for (const Item& item : items) pointers.push_back(&item);
  return pointers;
}

template <class Item>
void SortByBegin(std::vector<const Item*>& items) {
  std::stable_sort(items.begin(), items.end(),
                   [](const Item* a, const Item* b) { return a->span.begin < b->span.begin; });
}

// Distributes items that have a `span` among as few lanes as keep them from overlapping. Each item takes the
// first free lane, and each lane is in order of time.
template <class Item>
std::vector<std::vector<const Item*>> InLanes(std::vector<const Item*> items) {
  SortByBegin(items);
  using BusyUntil = std::pair<Nanos, size_t>;
  std::priority_queue<BusyUntil, std::vector<BusyUntil>, std::greater<>> busy;
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> vacant;
  std::vector<std::vector<const Item*>> lanes;
  for (const Item* item : items) {
    for (; !busy.empty() && busy.top().first <= item->span.begin; busy.pop()) vacant.push(busy.top().second);
    if (vacant.empty()) {
      vacant.push(lanes.size());
      lanes.emplace_back();
    }
    lanes[vacant.top()].push_back(item);
    busy.emplace(item->span.end, vacant.top());
    vacant.pop();
  }
  return lanes;
}

bool IsLate(const analysis::Frame& frame);

std::string AsWords(std::string_view snake_case);
std::string GlitchCaption(const analysis::Glitch& glitch);
std::string FrameCaption(const analysis::Frame& frame);
std::string RequestCaption(const analysis::Trace& trace, const analysis::Request& request);
std::string CallCaption(const analysis::Trace& trace, const analysis::Call& call);
std::string AppCaption(const analysis::Trace& trace, uint32_t app);
std::string DeviceCaption(const analysis::Device& device);
// "NAME (TID)", or "thread TID" with no name.
std::string ThreadCaption(std::string_view name, uint32_t tid);

}  // namespace jankbox::report
