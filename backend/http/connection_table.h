// Tracks the open connections, and chooses which idle one to close when the server is full. Addresses play no
// part, since a whole fleet may share one. Only the network thread may use it.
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
    bool over_limit = false;  // The server is full, so this connection may only be sent a 503.
  };

  static constexpr size_t kMaxOverLimit = 128;
  // With a shorter time, a crowd of real devices would evict each other before any had finished its
  // handshake.
  static constexpr Nanos kMinIdleToEvict = 2 * kSecond;

  ConnectionTable(size_t max_connections, Metrics& metrics);

  // Returns nothing if there is no room even for a connection that would only be sent a 503.
  std::optional<Slot> Add(Nanos now);
  // `request_close` must lead to a call of Remove, but only after it has returned.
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
