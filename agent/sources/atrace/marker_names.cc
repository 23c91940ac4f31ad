#include "agent/sources/atrace/marker_names.h"

#include "events/records.h"

namespace jankbox::agent {

uint32_t MarkerNames::Intern(std::string_view name) {
  constexpr size_t kOverhead = 176;  // Three nodes.
  constexpr uint32_t kLastId = (1 << events::kNameBits) - 1;
  if (name.empty()) return 0;
  if (const auto known = by_name_.find(name); known != by_name_.end()) {
    by_age_.splice(by_age_.end(), by_age_, known->second);
    return known->second->first;
  }
  used_ += kOverhead + name.size();
  for (; used_ > budget_ && !by_age_.empty(); by_age_.pop_front()) {
    const Entry& oldest = by_age_.front();
    used_ -= kOverhead + oldest.second.size();
    ids_.erase(oldest.first);
    by_name_.erase(oldest.second);
  }
  do {
    last_id_ = last_id_ % kLastId + 1;
  } while (!ids_.insert(last_id_).second);
  const auto entry = by_age_.emplace(by_age_.end(), last_id_, name);
  by_name_.emplace(entry->second, entry);
  return last_id_;
}

}  // namespace jankbox::agent
