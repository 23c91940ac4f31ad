#include "bundle/read/read_budget.h"

#include "bundle/read/damage.h"

namespace jankbox::bundle {

Status ReadBudget::AddDecompressed(uint64_t decompressed_bytes, uint64_t rows_so_far) {
  decompressed_ += decompressed_bytes;
  if (decompressed_ > limits_.decompressed_bytes) {
    return Fail("the bundle decompresses to over the limit of {}; record a shorter window",
                FormatSize(limits_.decompressed_bytes));
  }
  if (decompressed_ > limits_.free_bytes + compressed_ * limits_.bytes_per_byte) {
    return Damaged("{} of it expand to {}, which no recording does", FormatSize(compressed_),
                   FormatSize(decompressed_));
  }
  if (rows_so_far > limits_.free_rows + compressed_ * limits_.rows_per_byte) {
    return Damaged("{} of it expand to {} rows, which no recording does", FormatSize(compressed_),
                   rows_so_far);
  }
  return {};
}

}  // namespace jankbox::bundle
