#include "events/pairing/fifo_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace jankbox::events {
namespace {

// Few homes, all at the array's end, so that runs are long, mixed and wrap around.
struct CrowdedKey {
  uint32_t number;
  bool operator==(const CrowdedKey&) const = default;
  uint64_t Hash() const { return uint64_t{~(number % 7 * 3)} << 32; }
};

TEST(FifoTable, AgreesWithAMultimap) {
  using Table = FifoTable<CrowdedKey, int>;
  std::mt19937 random(1);
  Table table;
  std::multimap<uint32_t, int> peer;
  for (int step = 0; step < 6000; ++step) {
    const uint32_t key = random() % 40;
    std::vector<Table::Slot*> found;
    table.ForEachWith({key}, [&](Table::Slot& slot) { return found.push_back(&slot), true; });
    ASSERT_EQ(found.size(), peer.count(key));
    auto expected = peer.lower_bound(key);
    for (const Table::Slot* slot : found) ASSERT_EQ((*slot)->value, expected++->second);

    if (step % 500 == 499) {
      const auto doomed = [&](int value) { return value % 3 == 0 || step % 2000 == 1999; };
      ASSERT_EQ(table.EraseIf(doomed),
                std::erase_if(peer, [&](const auto& each) { return doomed(each.second); }));
    } else if (found.empty() || random() % 5 < 3) {
      table.Insert({key}, step);
      peer.emplace(key, step);
    } else {
      const size_t place = random() % found.size();
      table.Erase(*found[place]);
      peer.erase(std::next(peer.lower_bound(key), static_cast<ptrdiff_t>(place)));
    }
    ASSERT_EQ(table.size(), peer.size());
  }
}

}  // namespace
}  // namespace jankbox::events
