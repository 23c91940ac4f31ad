// Durations in buckets whose width grows with their value, so that histograms add up exactly and a quantile
// has a bounded relative error.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace jankbox::fleet {

// Each doubling, in microseconds, is cut into 2^`bits` buckets.
inline uint32_t BucketOf(Nanos duration, int bits) {
  const auto micros = static_cast<uint64_t>(std::max<Nanos>(duration, 0) / kMicrosecond);
  const int shift = std::max(static_cast<int>(std::bit_width(micros)) - bits - 1, 0);
  return static_cast<uint32_t>((static_cast<uint64_t>(shift) << bits) + (micros >> shift));
}

// Returns the rank of a quantile among `count` sorted values, counting from 1.
inline uint64_t RankOf(double quantile, uint64_t count) {
  return std::max<uint64_t>(static_cast<uint64_t>(std::ceil(quantile * static_cast<double>(count))), 1);
}

class LatencyHistogram {
 public:
  struct Bucket {
    Nanos from = 0;
    Nanos to = 0;  // The next one's `from`.
    uint64_t count = 0;
  };

  void Add(Nanos latency, uint64_t count = 1);
  // Encodes the histogram in a few bytes for each non-empty bucket.
  std::string Pack() const;
  // Adds the counts of a packed histogram. It is safe on untrusted bytes.
  void AddPacked(std::string_view packed);

  uint64_t count() const;
  // Returns the middle of the quantile's bucket, which is within 6.3% or 1 us, or zero if the histogram is
  // empty.
  Nanos Quantile(double quantile) const;
  std::vector<Bucket> Buckets() const;  // Only the non-empty buckets.

 private:
  static constexpr int kBits = 3;
  static constexpr uint32_t kBuckets = 256;  // The last holds all from 4.5 hours on.

  static Nanos StartOf(uint32_t bucket);

  std::vector<uint64_t> counts_ = std::vector<uint64_t>(kBuckets);
};

}  // namespace jankbox::fleet
