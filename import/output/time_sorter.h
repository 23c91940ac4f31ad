// Puts any number of records in time order, in bounded memory. Records of one time keep their order.
// What does not fit goes to a file with no name, so text must be anonymized before it is added.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"
#include "base/result.h"
#include "base/units.h"

namespace jankbox::importer {

class TimeSorter {
 public:
  using Visitor = std::function<Status(Nanos time, std::string_view record)>;

  explicit TimeSorter(std::string scratch_folder, size_t memory_bytes = 16 * kMiB)
      : scratch_folder_(std::move(scratch_folder)), memory_bytes_(memory_bytes) {}

  // A failure to write is kept in status(), and later records are dropped.
  void Add(Nanos time, std::string_view record);
  const Status& status() const { return status_; }

  // Call it once. It stops at the visitor's first error.
  Status Drain(const Visitor& visit);

 private:
  // A part of the file that is in order.
  struct Run {
    uint64_t begin = 0;
    uint64_t end = 0;
    Nanos last = 0;
  };
  class RunReader;

  std::string_view FrameAt(uint32_t offset) const;
  void SortHeld();
  Status Spill();
  Status Merge(const Visitor& visit);

  const std::string scratch_folder_;
  const size_t memory_bytes_;
  std::string held_;                               // Frames: a time, a size and a record.
  std::vector<std::pair<Nanos, uint32_t>> index_;  // Each frame's time and offset.
  Fd file_;
  std::vector<Run> runs_;
  Status status_;
};

}  // namespace jankbox::importer
