// A hash table in one array, whose entries with equal keys are found in the order of their insertion.
// The standard containers either lack that order or chase a pointer for each step.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace jankbox::events {

// `Key` has == and Hash(), whose high bits must be well mixed. Any change moves entries.
template <class Key, class Value>
class FifoTable {
 public:
  struct Entry {
    Key key;
    Value value;
  };
  using Slot = std::optional<Entry>;

  size_t size() const { return size_; }

  void Insert(const Key& key, const Value& value) {
    if (++size_ * kSlotsPerEntry > slots_.size()) Rebuild(2 * slots_.size());
    FirstFree(key).emplace(Entry{key, value});
  }

  // Visits the entries that have `key`, oldest first, until `visit` returns false.
  template <class Visit>
  void ForEachWith(const Key& key, Visit visit) {
    for (size_t at = HomeOf(key); slots_[at]; at = After(at)) {
      if (slots_[at]->key == key && !visit(slots_[at])) return;
    }
  }

  template <class Visit>
  void ForEach(Visit visit) const {
    if (size_ == 0) return;
    for (const Slot& slot : slots_) {
      if (slot) visit(slot->value);
    }
  }

  template <class Visit>
  void ForEach(Visit visit) {
    if (size_ == 0) return;
    for (Slot& slot : slots_) {
      if (slot) visit(slot->value);
    }
  }

  // Closes the gap by moving later entries back, but never to before the slot that they hash to.
  void Erase(Slot& slot) {
    auto gap = static_cast<size_t>(&slot - slots_.data());
    const size_t mask = slots_.size() - 1;
    for (size_t at = After(gap); slots_[at]; at = After(at)) {
      if (((at - HomeOf(slots_[at]->key)) & mask) < ((at - gap) & mask)) continue;
      slots_[gap] = slots_[at];
      gap = at;
    }
    slots_[gap].reset();
    --size_;
  }

  // Returns how many entries it erased, and frees the memory of a table that has emptied.
  template <class Doomed>
  size_t EraseIf(Doomed doomed) {
    const size_t before = size_;
    for (size_t at = 0; at < slots_.size() && size_ > 0; ++at) {
      while (slots_[at] && doomed(slots_[at]->value)) Erase(slots_[at]);
    }
    if (size_ == 0 && slots_.size() > kLeastSlots) slots_ = std::vector<Slot>(kLeastSlots);
    return before - size_;
  }

 private:
  // The table is kept sparse, since each collision costs a mispredicted branch.
  static constexpr size_t kSlotsPerEntry = 4;
  static constexpr size_t kLeastSlots = 256;

  size_t HomeOf(const Key& key) const { return key.Hash() >> 32 & (slots_.size() - 1); }
  size_t After(size_t at) const { return (at + 1) & (slots_.size() - 1); }

  Slot& FirstFree(const Key& key) {
    size_t at = HomeOf(key);
    while (slots_[at]) at = After(at);
    return slots_[at];
  }

  void Rebuild(size_t slot_count) {
    std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slot_count));
    // Starting at a free slot means that the array's end splits no probe sequence, so equal keys keep their
    // order.
    std::rotate(old.begin(), std::find(old.begin(), old.end(), std::nullopt), old.end());
    for (const Slot& slot : old) {
      if (slot) FirstFree(slot->key) = slot;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(kLeastSlots);  // The size is a power of two.
  size_t size_ = 0;
};

}  // namespace jankbox::events
