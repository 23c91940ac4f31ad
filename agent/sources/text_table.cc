#include "agent/sources/text_table.h"

namespace jankbox::agent {

size_t TextTable::CostOf(const events::Text& text) {
  constexpr size_t kNodeBytes = 200;
  return kNodeBytes + text.value.size() + text.executable.size();
}

events::TextId TextTable::Intern(events::TextKind kind, std::string_view value, std::string_view executable) {
  if (value.empty()) return 0;
  if (const auto known = index_.find({kind, value, executable}); known != index_.end()) {
    by_age_.splice(by_age_.end(), by_age_, known->second);
    known->second->interned_at = MonoNow();
    return known->second->id;
  }
  if (++last_id_ == 0) ++last_id_;
  const auto added = by_age_.insert(
      by_age_.end(), {last_id_, {kind, std::string(value), std::string(executable)}, MonoNow()});
  index_.emplace(KeyOf(added->text), added);
  used_ += CostOf(added->text);
  while (used_ > limit_) EvictOldest();
  return last_id_;
}

void TextTable::EvictOldest() {
  used_ -= CostOf(by_age_.front().text);
  index_.erase(KeyOf(by_age_.front().text));
  by_age_.pop_front();
}

void TextTable::ExpireBefore(Nanos time) {
  while (is_large() && by_age_.front().interned_at < time) EvictOldest();
}

const events::Text* TextTable::Find(events::TextId id) const {
  if (id == 0) return nullptr;
  for (auto entry = by_age_.rbegin(); entry != by_age_.rend(); ++entry) {
    if (entry->id == id) return &entry->text;
  }
  return nullptr;
}

std::map<events::TextId, events::Text> TextTable::Copy() const {
  std::map<events::TextId, events::Text> texts;
  for (const Entry& entry : by_age_) texts.emplace(entry.id, entry.text);
  return texts;
}

}  // namespace jankbox::agent
