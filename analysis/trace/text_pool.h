#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/trace/trace.h"

namespace jankbox::analysis {

// Gives each distinct text of a bundle one place in Trace::texts.
class TextPool {
 public:
  explicit TextPool(std::vector<std::string>& texts) : texts_(texts) {}

  TextId Intern(std::string_view text) {
    if (text.empty()) return 0;
    if (const auto known = ids_.find(text); known != ids_.end()) return known->second;
    bytes_ += text.size() + sizeof(std::string);
    texts_.emplace_back(text);
    return ids_[texts_.back()] = texts_.size() - 1;
  }

  size_t bytes() const { return bytes_; }

 private:
  std::vector<std::string>& texts_;
  std::map<std::string, TextId, std::less<>> ids_;
  size_t bytes_ = 0;
};

}  // namespace jankbox::analysis
