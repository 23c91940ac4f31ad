#pragma once

#include <algorithm>
#include <functional>
#include <queue>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace jankbox::report {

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

// Shares items that have a `span` among as few lanes as will keep them from overlapping, each in order of
// time. An item takes the first lane that is free.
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

}  // namespace jankbox::report
