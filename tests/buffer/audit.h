// Self-checking records, and the check of a copied window against what was written.
//
// A record holds its source, its serial number, its stamp, the stamp of the record before it, and a
// checksum in every other word. So a window can be checked without a log of what was written: from a
// source's newest record, each one says whether the one before it must be there too.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "buffer/freezer.h"
#include "buffer/writer.h"

namespace jankbox::buffer {

inline constexpr uint32_t kShortRecordWords = 4;
inline constexpr uint32_t kLongRecordWords = 7;

// How far a source had got: it had written `count` records, the last no earlier than `stamp`.
struct Progress {
  uint32_t source = 0;
  uint64_t count = 0;
  uint64_t stamp = 0;
};

// One thread's series of records. Others may read its progress, from another process too.
class alignas(128) Source {
 public:
  explicit Source(uint32_t id) : id_(id) {}

  bool WriteShort(const Writer& writer);
  bool WriteLong(const Writer& writer);

  Progress progress() const;
  bool is_writing() const { return writing_.load(); }

 private:
  template <size_t N>
  bool Write(const Writer& writer);

  uint32_t id_;
  std::atomic<uint64_t> count_ = 0;
  std::atomic<uint64_t> stamp_ = 0;
  std::atomic<bool> writing_ = false;
};

struct Findings {
  uint64_t records = 0;
  uint64_t required = 0;  // How many of those records had to be in the window.
  uint64_t torn = 0;
  uint64_t repeated = 0;
  uint64_t missing = 0;  // Sources that lack a record stamped at or after complete_since.

  bool sound() const { return torn + repeated + missing == 0; }
};
std::ostream& operator<<(std::ostream& out, const Findings& findings);

// The blocks that a Freezer has handed over, in any number of rounds.
class CopiedWindow {
 public:
  // The request borrows this object.
  Freezer::Request Request();

  // `before` is each source's progress from before the last round.
  Findings Audit(std::span<const Progress> before, uint64_t complete_since) const;
  std::vector<uint64_t> SerialsOf(uint32_t source) const;  // Ascending.
  size_t blocks() const { return blocks_.size(); }

 private:
  struct Entry {
    uint64_t key;  // Source, then serial.
    uint64_t previous_stamp;
  };
  std::vector<Entry> SortedEntries(uint64_t& torn) const;

  std::map<uint64_t, std::vector<uint64_t>> blocks_;
  uint64_t rewritten_ = 0;  // Blocks whose later copy did not begin with the earlier one.
};

}  // namespace jankbox::buffer
