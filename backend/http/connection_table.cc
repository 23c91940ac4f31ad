#include "backend/http/connection_table.h"

namespace jankbox::backend {
namespace {

constexpr Gauge kOpenConnections{"jankbox_connections", "Open connections."};
constexpr Gauge kConnectionLimit{"jankbox_connections_limit",
                                 "The most connections that are served at once."};
constexpr Counter kEvictions{"jankbox_connections_evicted_total",
                             "Idle connections that were closed to make room."};
constexpr Counter kUnanswered{"jankbox_connections_unanswered_total",
                              "Connections that were closed at once, with no room even for a refusal."};

}  // namespace

ConnectionTable::ConnectionTable(size_t max_connections, Metrics& metrics)
    : max_connections_(max_connections), metrics_(metrics) {
  metrics_.Set(kConnectionLimit, {}, static_cast<double>(max_connections));
}

std::optional<ConnectionTable::Slot> ConnectionTable::Add(Nanos now) {
  const bool over_limit = entries_.size() - over_limit_ >= max_connections_ && !EvictLongestIdle(now);
  if (over_limit && over_limit_ == kMaxOverLimit) {
    metrics_.Add(kUnanswered);
    return std::nullopt;
  }
  over_limit_ += over_limit ? 1 : 0;
  entries_[++last_id_].over_limit = over_limit;
  Publish();
  return Slot{last_id_, over_limit};
}

bool ConnectionTable::EvictLongestIdle(Nanos now) {
  if (idle_.empty() || now - idle_.begin()->first < kMinIdleToEvict) return false;
  entries_.at(idle_.extract(idle_.begin()).value().second).request_close();
  metrics_.Add(kEvictions);
  return true;
}

void ConnectionTable::SetIdle(Id id, bool idle, Nanos now) {
  Entry& entry = entries_.at(id);
  idle_.erase({entry.idle_since, id});
  entry.idle_since = now;
  if (idle && !entry.over_limit) idle_.emplace(now, id);
}

void ConnectionTable::Remove(Id id) {
  SetIdle(id, false, 0);
  over_limit_ -= entries_.extract(id).mapped().over_limit ? 1 : 0;
  Publish();
}

void ConnectionTable::CloseAll() {
  for (const auto& [id, entry] : entries_) entry.request_close();
}

void ConnectionTable::Publish() { metrics_.Set(kOpenConnections, {}, static_cast<double>(entries_.size())); }

}  // namespace jankbox::backend
