// Keeps the work of reading a bundle in proportion to its size, so that a small file cannot take minutes
// or gigabytes from whoever opens it.
#pragma once

#include <cstdint>

#include "base/result.h"
#include "base/units.h"

namespace jankbox::bundle {

struct ReadLimits {
  size_t files = 4096;
  uint64_t bytes = 8 * kGiB;  // Of the tar.
  // A 512 MiB pool holds 34 million of the smallest records, and their names can make 900 bytes of a row.
  uint64_t decompressed_bytes = 32 * kGiB;

  // These amounts are allowed however well they compress. They are twice the rows of a default pool.
  uint64_t free_bytes = 64 * kMiB;
  uint64_t free_rows = 2'000'000;
  // Each compressed byte allows this much more. A real row costs bytes, since it has a time of its own.
  uint64_t bytes_per_byte = 1000;
  uint64_t rows_per_byte = 2;
};

class ReadBudget {
 public:
  explicit ReadBudget(const ReadLimits& limits) : limits_(limits) {}

  void AddCompressed(uint64_t compressed_bytes) { compressed_ += compressed_bytes; }
  // Fails if a limit is exceeded. `rows_so_far` counts the rows of all streams.
  Status AddDecompressed(uint64_t decompressed_bytes, uint64_t rows_so_far);

 private:
  const ReadLimits limits_;
  uint64_t compressed_ = 0;
  uint64_t decompressed_ = 0;
};

}  // namespace jankbox::bundle
