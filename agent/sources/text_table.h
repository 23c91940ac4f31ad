// The text that records refer to by id. It stays in the agent's own memory, out of clients' reach.
#pragma once

#include <cstddef>
#include <list>
#include <map>
#include <string_view>
#include <tuple>

#include "base/units.h"
#include "events/window.h"

namespace jankbox::agent {

// The table keeps a text for as long as a record may refer to it. Only past its limit does it evict one
// sooner, the least recently interned first. Ids are never reused, so a record never gets the wrong text.
class TextTable {
 public:
  // Text that no record needs stays while the table is this small, so that it need not be added again.
  static constexpr size_t kIdleBytes = 768 * kKiB;

  explicit TextTable(size_t limit_bytes = 16 * kMiB) : limit_(limit_bytes) {}

  // Returns zero for empty text.
  events::TextId Intern(events::TextKind kind, std::string_view value, std::string_view executable = {});
  // Returns null if the text was evicted. The search is linear, and starts with the newest text.
  const events::Text* Find(events::TextId id) const;
  std::map<events::TextId, events::Text> Copy() const;
  // Shrinks the table towards kIdleBytes, by evicting text that was last interned before `time`.
  void ExpireBefore(Nanos time);
  bool is_large() const { return used_ > kIdleBytes; }

 private:
  struct Entry {
    events::TextId id;
    events::Text text;
    Nanos interned_at;
  };
  using Key = std::tuple<events::TextKind, std::string_view, std::string_view>;

  static Key KeyOf(const events::Text& text) { return {text.kind, text.value, text.executable}; }
  static size_t CostOf(const events::Text& text);
  void EvictOldest();

  std::list<Entry> by_age_;
  std::map<Key, std::list<Entry>::iterator> index_;
  size_t limit_;
  size_t used_ = 0;
  events::TextId last_id_ = 0;
};

}  // namespace jankbox::agent
