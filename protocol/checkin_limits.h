#pragma once

#include <cstddef>
#include <cstdint>

namespace jankbox::protocol {

inline constexpr size_t kMaxCheckinText = 255;
inline constexpr size_t kMaxCheckinSentence = 1024;
inline constexpr size_t kMaxCheckinCounters = 64;
// Exact in JavaScript, and far from overflow when a fleet's counts are summed.
inline constexpr uint64_t kMaxCheckinCount = uint64_t{1} << 44;

}  // namespace jankbox::protocol
