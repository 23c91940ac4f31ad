// Packs records into 64-bit words. The first word holds, from its low end: the kind (6 bits), the
// length less one (3), the low 52 bits of the stamp, and 3 bits for a first field. Fields follow in
// their declared order, and never straddle two words. It all folds to shifts at compile time.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "events/records.h"

namespace jankbox::events {

inline constexpr int kStampBits = 52;

namespace codec_detail {

inline constexpr int kKindBits = 6;
inline constexpr int kLengthBits = 3;
inline constexpr int kStampShift = kKindBits + kLengthBits;

constexpr uint64_t LowBits(uint64_t value, int bits) {
  return bits == 64 ? value : value & ((uint64_t{1} << bits) - 1);
}

struct Cursor {
  int next_bit = kStampShift + kStampBits;

  // Returns the bit position of the next field.
  constexpr int Place(int bits) {
    if (next_bit % 64 + bits > 64) next_bit += 64 - next_bit % 64;
    next_bit += bits;
    return next_bit - bits;
  }
};

template <class Record>
constexpr size_t CountWords() {
  Cursor cursor;
  auto measure = [&](const auto&, int bits) { cursor.Place(bits); };
  const Record record;
  Record::Fields(record, measure);
  return (cursor.next_bit + 63) / 64;
}

}  // namespace codec_detail

template <class Record>
inline constexpr size_t kWordsOf = codec_detail::CountWords<Record>();

template <class Record>
[[gnu::always_inline, gnu::flatten]] inline std::array<uint64_t, kWordsOf<Record>> Encode(
    const Record& record, uint64_t stamp) {
  using namespace codec_detail;
  static_assert(kWordsOf<Record> <= 1 << kLengthBits);
  std::array<uint64_t, kWordsOf<Record>> words{};
  words[0] = static_cast<uint64_t>(Record::kKind) | (kWordsOf<Record> - 1) << kKindBits |
             LowBits(stamp, kStampBits) << kStampShift;
  Cursor cursor;
  auto put = [&](const auto& value, int bits) {
    const int at = cursor.Place(bits);
    words[at / 64] |= LowBits(static_cast<uint64_t>(value), bits) << at % 64;
  };
  Record::Fields(record, put);
  return words;
}

// `words` must hold kWordsOf<Record>. Enums come back unchecked, since any client can write anything.
template <class Record>
[[gnu::flatten]] Record Decode(const uint64_t* words) {
  using namespace codec_detail;
  Record record;
  Cursor cursor;
  auto get = [&]<class T>(T& value, int bits) {
    const int at = cursor.Place(bits);
    value = static_cast<T>(LowBits(words[at / 64] >> at % 64, bits));
  };
  Record::Fields(record, get);
  return record;
}

constexpr Kind KindOf(uint64_t first_word) {
  return static_cast<Kind>(codec_detail::LowBits(first_word, codec_detail::kKindBits));
}

// The full stamp, given any moment on the same clock within 2^51 ticks (about a week) of it.
constexpr uint64_t StampOf(uint64_t first_word, uint64_t nearby) {
  constexpr int kSpare = 64 - kStampBits;
  const uint64_t difference = (first_word >> codec_detail::kStampShift) - nearby;
  return nearby + static_cast<uint64_t>(static_cast<int64_t>(difference << kSpare) >> kSpare);
}

// The length of the record that starts with `first_word`, or zero if no record can start so.
constexpr size_t LengthOf(uint64_t first_word) {
  using namespace codec_detail;
  constexpr auto kLengths = []<class... Record>(TypeList<Record...>) {
    std::array<uint8_t, 1 << kKindBits> lengths{};
    ((lengths[static_cast<size_t>(Record::kKind)] = kWordsOf<Record>), ...);
    return lengths;
  }(AllRecords{});
  const size_t claimed = LowBits(first_word >> kKindBits, kLengthBits) + 1;
  return claimed == kLengths[LowBits(first_word, kKindBits)] ? claimed : 0;
}

// Calls `visitor` with the decoded record, whose length LengthOf has vouched for.
template <class Visitor>
void Visit(const uint64_t* words, Visitor&& visitor) {
  const Kind kind = KindOf(words[0]);
  [&]<class... Record>(TypeList<Record...>) {
    (void)((kind == Record::kKind && (visitor(Decode<Record>(words)), true)) || ...);
  }(AllRecords{});
}

}  // namespace jankbox::events
