#include "sdk/name_table.h"

#include "base/packet_socket.h"
#include "base/text.h"

namespace jankbox::sdk {

uint32_t NameTable::Intern(std::string_view text) {
  std::string name(Truncated(text, protocol::kMaxNameBytes));
  if (const auto known = ids_.find(name); known != ids_.end()) return known->second;
  if (by_id_.size() >= protocol::kMaxNames) return 0;
  // Reserved first, so that running out of memory leaves the two tables in step.
  if (by_id_.size() == by_id_.capacity()) by_id_.reserve(2 * by_id_.size() + 16);
  const auto added = ids_.emplace(std::move(name), by_id_.size() + 1).first;
  by_id_.push_back(&added->first);
  return added->second;
}

void NameTable::SendNew(AgentSocket& socket) {
  while (sent_ < by_id_.size()) {
    protocol::Names batch;
    for (size_t at = sent_, bytes = 0; at < by_id_.size() && bytes < kMaxPacketBytes / 2; ++at) {
      batch.names.push_back(*by_id_[at]);
      bytes += batch.names.back().size() + 2;
    }
    if (socket.Send(batch) != 0) return;
    sent_ += batch.names.size();
  }
}

}  // namespace jankbox::sdk
