#include "tests/buffer/audit.h"

#include <algorithm>
#include <ostream>

namespace jankbox::buffer {
namespace {

constexpr int kSerialBits = 36;
constexpr int kLengthShift = 60;
constexpr size_t kFirstChecksum = 3;

uint64_t KeyOf(uint32_t source, uint64_t serial) { return uint64_t{source} << kSerialBits | serial; }

uint64_t Checksum(const uint64_t* record, size_t place) {
  return (record[0] * 0x9E3779B97F4A7C15 ^ record[1] * 0xC2B2AE3D27D4EB4F ^ record[2]) + place;
}

// Zero unless `rest` starts with a whole record.
size_t SoundLength(std::span<const uint64_t> rest) {
  const size_t length = rest[0] >> kLengthShift;
  if ((length != kShortRecordWords && length != kLongRecordWords) || length > rest.size()) return 0;
  for (size_t i = kFirstChecksum; i < length; ++i) {
    if (rest[i] != Checksum(rest.data(), i)) return 0;
  }
  return length;
}

}  // namespace

template <size_t N>
bool Source::Write(const Writer& writer) {
  const uint64_t serial = count_.load(std::memory_order_relaxed);
  std::array<uint64_t, N> words{uint64_t{N} << kLengthShift | KeyOf(id_, serial), writer.Now(),
                                stamp_.load(std::memory_order_relaxed)};
  for (size_t i = kFirstChecksum; i < N; ++i) words[i] = Checksum(words.data(), i);
  writing_.store(true, std::memory_order_relaxed);
  const bool written = writer.Write(words);
  writing_.store(false, std::memory_order_relaxed);
  if (!written) return false;
  count_.store(serial + 1, std::memory_order_release);
  stamp_.store(words[1], std::memory_order_release);
  return true;
}

bool Source::WriteShort(const Writer& writer) { return Write<kShortRecordWords>(writer); }
bool Source::WriteLong(const Writer& writer) { return Write<kLongRecordWords>(writer); }

Progress Source::progress() const {
  // In this order, the stamp cannot be that of a record which the count leaves out.
  const uint64_t stamp = stamp_.load(std::memory_order_acquire);
  return {id_, count_.load(std::memory_order_acquire), stamp};
}

std::ostream& operator<<(std::ostream& out, const Findings& findings) {
  return out << findings.records << " records, " << findings.required << " owed, " << findings.torn
             << " torn, " << findings.repeated << " repeated, " << findings.missing << " missing";
}

Freezer::Request CopiedWindow::Request() {
  return {.keep = [this](uint64_t sequence, uint64_t /*opened*/, std::span<const uint64_t> words) {
    std::vector<uint64_t>& block = blocks_[sequence];
    if (block.size() > words.size() || !std::equal(block.begin(), block.end(), words.begin())) ++rewritten_;
    block.assign(words.begin(), words.end());
  }};
}

std::vector<CopiedWindow::Entry> CopiedWindow::SortedEntries(uint64_t& torn) const {
  std::vector<Entry> entries;
  for (const auto& block : blocks_) {
    for (std::span<const uint64_t> rest = block.second; !rest.empty();) {
      const size_t length = SoundLength(rest);
      if (length == 0) {
        ++torn;
        break;
      }
      entries.push_back({rest[0] & ((uint64_t{1} << kLengthShift) - 1), rest[2]});
      rest = rest.subspan(length);
    }
  }
  std::stable_sort(entries.begin(), entries.end(),
                   [](const Entry& a, const Entry& b) { return a.key < b.key; });
  return entries;
}

Findings CopiedWindow::Audit(std::span<const Progress> before, uint64_t complete_since) const {
  Findings findings{.torn = rewritten_};
  const std::vector<Entry> entries = SortedEntries(findings.torn);
  findings.records = entries.size();
  for (size_t i = 1; i < entries.size(); ++i) findings.repeated += entries[i].key == entries[i - 1].key;

  for (Progress left : before) {
    auto next = std::partition_point(entries.begin(), entries.end(), [&](const Entry& entry) {
      return entry.key < KeyOf(left.source, left.count);
    });
    for (; left.count > 0 && left.stamp >= complete_since; --left.count, ++findings.required) {
      if (next == entries.begin() || (--next)->key != KeyOf(left.source, left.count - 1)) {
        ++findings.missing;
        break;
      }
      left.stamp = next->previous_stamp;
    }
  }
  return findings;
}

std::vector<uint64_t> CopiedWindow::SerialsOf(uint32_t source) const {
  uint64_t torn = 0;
  std::vector<uint64_t> serials;
  for (const Entry& entry : SortedEntries(torn)) {
    if (entry.key >> kSerialBits == source) serials.push_back(entry.key - KeyOf(source, 0));
  }
  return serials;
}

}  // namespace jankbox::buffer
