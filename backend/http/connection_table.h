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
  struct Slot {
    Id id = 0;
    bool over_limit = false;  // It may only be refused.
  };

  static constexpr size_t kMaxOverLimit = 128;
  // Less, and a crowd of real devices would put each other out before any had finished its handshake.
  static constexpr Nanos kMinIdleToEvict = 2 * kSecond;

  ConnectionTable(size_t max_connections, Metrics& metrics);

  // Nothing when there is not even room to say no.
  std::optional<Slot> Add(Nanos now);
  // `dismiss` must lead to Remove, but not before it has returned.
  void SetOnClose(Id id, std::function<void()> request_close) {
    entries_.at(id).request_close = std::move(request_close);
  }
  void SetIdle(Id id, bool idle, Nanos now);
  void Remove(Id id);
  void CloseAll();
  bool empty() const { return entries_.empty(); }

 private:
  struct Entry {
    bool over_limit = false;
    Nanos idle_since = 0;
    std::function<void()> request_close;
  };

  bool EvictLongestIdle(Nanos now);
  void Publish();

  const size_t max_connections_;
  Metrics& metrics_;
  Id last_id_ = 0;
  size_t over_limit_ = 0;
  std::map<Id, Entry> entries_;
  std::set<std::pair<Nanos, Id>> idle_;
};

}  // namespace jankbox::backend
