// The names of markers, by the ids that records hold. Apps can make up names without end, so past a budget
// the one that was used longest ago is forgotten. Its id comes round again only after four million others.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>

namespace jankbox::agent {

class MarkerNames {
 public:
  explicit MarkerNames(size_t budget_bytes = size_t{1024} * 1024) : budget_(budget_bytes) {}

  // Zero for an empty name.
  uint32_t Intern(std::string_view name);
  std::map<uint32_t, std::string> Copy() const { return {by_age_.begin(), by_age_.end()}; }

 private:
  using Entry = std::pair<uint32_t, std::string>;

  std::list<Entry> by_age_;
  std::unordered_map<std::string_view, std::list<Entry>::iterator> by_name_;
  std::set<uint32_t> ids_;
  size_t budget_;
  size_t used_ = 0;
  uint32_t last_id_ = 0;
};

}  // namespace jankbox::agent
