#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

#include "base/clock.h"

namespace jankbox::analysis {

// Keeps the few items with the longest `duration`, longest first. Of equals, the earlier offer wins.
template <class Item>
class Longest {
 public:
  static constexpr size_t kKept = 5;

  // Ask first, to spare building an item that would not be kept.
  bool Wants(Nanos duration) const { return items_.size() < kKept || duration > items_.back().duration; }

  void Offer(Item item) {
    const auto shorter = [&](const Item& kept) { return kept.duration < item.duration; };
    const auto place = std::find_if(items_.begin(), items_.end(), shorter);
    items_.insert(place, std::move(item));
    if (items_.size() > kKept) items_.pop_back();
  }

  std::vector<Item> Take() && { return std::move(items_); }

 private:
  std::vector<Item> items_;
};

}  // namespace jankbox::analysis
