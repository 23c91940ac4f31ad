// Brings the cells of a bundle's rows, which anyone may have written, into the ranges that a Trace promises.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/trace/trace.h"
#include "base/text.h"
#include "bundle/streams/cells.h"

namespace jankbox::analysis {

// Returns zero unless the cell holds an id that Linux can give.
inline uint32_t TaskIdOf(bundle::Id cell) { return cell && *cell >> events::kTidBits == 0 ? *cell : 0; }
inline uint16_t CpuOf(bundle::Id cell) { return cell && *cell >> events::kCpuBits == 0 ? *cell : kNoCpu; }

template <class Narrow>
Narrow ValueOrZero(bundle::Count cell) {
  return cell && *cell <= std::numeric_limits<Narrow>::max() ? static_cast<Narrow>(*cell) : 0;
}

// Gives each distinct text of a bundle one place in Trace::texts.
class TextPool {
 public:
  explicit TextPool(std::vector<std::string>& texts) : texts_(texts) {}

  TextId Intern(std::string_view text) {
    // The format allows no more, and a verdict repeats names.
    constexpr size_t kMaxCellBytes = 4096;
    text = Truncated(text, kMaxCellBytes);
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
