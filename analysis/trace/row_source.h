#pragma once

#include <cstdint>
#include <string_view>

#include "analysis/trace/text_pool.h"
#include "bundle/read/reader.h"
#include "events/records.h"

namespace jankbox::analysis {

// The rows of a bundle's tables, as a trace takes them. It ends the reading once a small file has
// decompressed to more than memory should hold.
class RowSource {
 public:
  explicit RowSource(std::vector<std::string>& texts) : texts_(texts) {}

  void Open(bundle::Table& table) { table_ = &table; }

  Result<bool> Next() {
    if (++rows_ > kMaxRows || texts_.bytes() > kMaxTextBytes) {
      return Fail("too large to analyze: it has over {} rows or {} of names", kMaxRows,
                  FormatSize(kMaxTextBytes));
    }
    return table_->Next();
  }

  const bundle::Table* operator->() const { return table_; }

  TextId Intern(bundle::Column column) {
    return texts_.Intern(Truncated(table_->Text(column), kMaxCellBytes));
  }
  // Zero unless the cell holds an id that Linux can give.
  uint32_t Tid(bundle::Column column) const { return NumberBelow(column, 1u << events::kTidBits, 0); }
  uint16_t CpuNumber(bundle::Column column) const {
    return NumberBelow(column, 1u << events::kCpuBits, kNoCpu);
  }

 private:
  static constexpr size_t kMaxCellBytes = 4096;  // As the format says. A verdict repeats names.
  static constexpr uint64_t kMaxRows = 50'000'000;
  static constexpr uint64_t kMaxTextBytes = 256 * kMiB;

  // A small limit rules out overflow, which makes this much quicker than Table::Number.
  uint32_t NumberBelow(bundle::Column column, uint32_t limit, uint32_t otherwise) const {
    const std::string_view text = table_->Text(column);
    uint32_t number = 0;
    for (const char letter : text) {
      const auto digit = static_cast<unsigned char>(letter - '0');
      number = number * 10 + digit;
      if (digit > 9 || number >= limit) return otherwise;
    }
    return text.empty() ? otherwise : number;
  }

  bundle::Table* table_ = nullptr;
  TextPool texts_;
  uint64_t rows_ = 0;
};

}  // namespace jankbox::analysis
