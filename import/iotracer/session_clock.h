// Gives each row of a session its time. If the session's first table has mono_ns, that clock is kept.
// Otherwise, as on Windows, rows are ordered by their timestamps, and mono_ns counts from the session's
// start.
#pragma once

#include <optional>
#include <string_view>

#include "base/clock.h"
#include "base/result.h"

namespace jankbox::importer {

class SessionClock {
 public:
  static constexpr std::string_view kUnreadableTimestamp =
      "timestamp is not like 2026-02-08 23:23:45.123456, with the year first";

  struct Cells {
    std::string_view timestamp;
    std::optional<std::string_view> mono;  // Nothing if the table has no such column.
    char group_mark = ',';
  };

  // Returns the row's time as a key to sort by. `may_be_cut` is true for a last row with no line end, whose
  // mono_ns may have lost digits. `stated_offset` is the manifest's clock offset, if that has been read.
  Result<Nanos> SortKey(const Cells& cells, bool may_be_cut, std::optional<Nanos> stated_offset);
  // Extends the session to include an event that ended at `key` and began `duration` earlier.
  void ExtendTo(Nanos key, Nanos duration);

  bool knows_dates() const { return by_mono_ == false || local_offset_.has_value(); }

  struct Timeline {
    Nanos origin = 0;  // A sort key minus this is a mono_ns, from zero to kNever.
    Nanos begin = 0;
    Nanos end = 0;
    Nanos mono_to_real_offset = 0;
    Nanos zone = 0;           // How far the session's local time is ahead of UTC.
    std::string_view caveat;  // A sentence for the manifest, if any.
  };
  Timeline Finish(std::optional<Nanos> stated_offset) const;

 private:
  std::optional<bool> by_mono_;
  std::optional<Nanos> local_offset_;  // A row's timestamp minus its mono_ns.
  bool has_zone_ = false;
  std::optional<Nanos> first_;
  Nanos last_ = 0;
};

}  // namespace jankbox::importer
