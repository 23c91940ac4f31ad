// The text that records refer to by id. It stays in the agent's own memory, out of clients' reach.
#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <string_view>
#include <tuple>

#include "events/window.h"

namespace jankbox::agent {

// Over its budget, the table evicts the least recently interned text. Ids are never reused, so an old record
// may lose its text but never gets the wrong one.
class TextTable {
 public:
  explicit TextTable(size_t budget_bytes = size_t{768} * 1024) : budget_(budget_bytes) {}

  // Returns zero for empty text.
  events::TextId Intern(events::TextKind kind, std::string_view value, std::string_view executable = {});
  // Returns null if the text was evicted. The search is linear, and starts with the newest text.
  const events::Text* Find(events::TextId id) const;
  std::map<events::TextId, events::Text> Copy() const;

 private:
  struct Entry {
    events::TextId id;
    events::Text text;
  };
  using Key = std::tuple<events::TextKind, std::string_view, std::string_view>;

  static Key KeyOf(const events::Text& text) { return {text.kind, text.value, text.executable}; }
  static size_t CostOf(const events::Text& text);

  std::list<Entry> by_age_;
  std::map<Key, std::list<Entry>::iterator> index_;
  size_t budget_;
  size_t used_ = 0;
  events::TextId last_id_ = 0;
};

}  // namespace jankbox::agent
