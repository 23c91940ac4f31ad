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

ConnectionTable::ConnectionTable(size_t places, Metrics& metrics) : places_(places), metrics_(metrics) {
  metrics_.Set(kConnectionLimit, {}, static_cast<double>(places));
}

std::optional<ConnectionTable::Place> ConnectionTable::Add(Nanos now) {
  const bool surplus = entries_.size() - surplus_ >= places_ && !EvictLongestIdle(now);
  if (surplus && surplus_ == kMaxSurplus) {
    metrics_.Add(kUnanswered);
    return std::nullopt;
  }
  surplus_ += surplus ? 1 : 0;
  entries_[++last_id_].surplus = surplus;
  Publish();
  return Place{last_id_, surplus};
}

bool ConnectionTable::EvictLongestIdle(Nanos now) {
  if (idle_.empty() || now - idle_.begin()->first < kLeastIdleToEvict) return false;
  entries_.at(idle_.extract(idle_.begin()).value().second).dismiss();
  metrics_.Add(kEvictions);
  return true;
}

void ConnectionTable::SetIdle(Id id, bool idle, Nanos now) {
  Entry& entry = entries_.at(id);
  idle_.erase({entry.idle_since, id});
  entry.idle_since = now;
  if (idle && !entry.surplus) idle_.emplace(now, id);
}

void ConnectionTable::Remove(Id id) {
  SetIdle(id, false, 0);
  surplus_ -= entries_.extract(id).mapped().surplus ? 1 : 0;
  Publish();
}

void ConnectionTable::DismissAll() {
  for (const auto& [id, entry] : entries_) entry.dismiss();
}

void ConnectionTable::Publish() { metrics_.Set(kOpenConnections, {}, static_cast<double>(entries_.size())); }

}  // namespace jankbox::backend
