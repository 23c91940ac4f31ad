// Selects the few longest of many items, without copying or sorting them all.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <vector>

#include "base/clock.h"

namespace jankbox::analysis {

// Holds pointers to the longest items, longest first. Among equals, the item offered first wins.
template <class Item>
class Longest {
 public:
  explicit Longest(size_t kept = 5) : kept_(kept) {}

  // An item that is already held is not added again.
  void Offer(const Item& item, Nanos duration) {
    if (items_.size() == kept_ && duration <= durations_.back()) return;
    if (std::find(items_.begin(), items_.end(), &item) != items_.end()) return;
    const auto place = std::upper_bound(durations_.begin(), durations_.end(), duration, std::greater<>());
    items_.insert(items_.begin() + (place - durations_.begin()), &item);
    durations_.insert(place, duration);
    items_.resize(std::min(items_.size(), kept_));
    durations_.resize(items_.size());
  }

  const std::vector<const Item*>& items() const { return items_; }

 private:
  size_t kept_;
  std::vector<const Item*> items_;
  std::vector<Nanos> durations_;
};

}  // namespace jankbox::analysis
