// Who has a place on the server, and who gives one up when it is full. Addresses play no part, since a whole
// fleet may share one. For one thread.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>

#include "backend/http/metrics.h"
#include "base/clock.h"

namespace jankbox::backend {

class ConnectionTable {
 public:
  using Id = uint64_t;
  struct Place {
    Id id = 0;
    bool surplus = false;  // It may only be refused.
  };

  static constexpr size_t kMaxSurplus = 128;
  // Less, and a crowd of real devices would put each other out before any had finished its handshake.
  static constexpr Nanos kLeastIdleToEvict = 2 * kSecond;

  ConnectionTable(size_t places, Metrics& metrics);

  // Nothing when there is not even room to say no.
  std::optional<Place> Add(Nanos now);
  // `dismiss` must lead to Remove, but not before it has returned.
  void OnDismissal(Id id, std::function<void()> dismiss) { entries_.at(id).dismiss = std::move(dismiss); }
  void SetIdle(Id id, bool idle, Nanos now);
  void Remove(Id id);
  void DismissAll();
  bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    bool surplus = false;
    Nanos idle_since = 0;
    std::function<void()> dismiss;
  };

  bool EvictLongestIdle(Nanos now);
  void Publish();

  const size_t places_;
  Metrics& metrics_;
  Id last_id_ = 0;
  size_t surplus_ = 0;
  std::map<Id, Entry> entries_;
  std::set<std::pair<Nanos, Id>> idle_;
};

}  // namespace jankbox::backend
