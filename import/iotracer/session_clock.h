// Gives each row of a session its place in time. A session whose first table has mono_ns keeps that clock.
// One without, as from Windows, goes by its timestamps, and gets a clock that starts with it.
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

  // A key to sort by. `may_be_cut` is for a last row with no line end, whose mono_ns may have lost digits.
  // `stated_offset` is the manifest's, if that has been read.
  Result<Nanos> SortKey(const Cells& cells, bool may_be_cut, std::optional<Nanos> stated_offset);
  // A row that was placed at `key` tells of something that began `duration` earlier.
  void ExtendTo(Nanos key, Nanos duration);

  bool knows_dates() const { return by_mono_ == false || local_offset_.has_value(); }

  struct Timeline {
    Nanos origin = 0;  // A key less this is a mono_ns, from zero to kNever.
    Nanos begin = 0;
    Nanos end = 0;
    Nanos mono_to_real_offset = 0;
    Nanos zone = 0;           // What the session's local time is ahead of UTC.
    std::string_view caveat;  // A sentence for the manifest, if any.
  };
  Timeline Finish(std::optional<Nanos> stated_offset) const;

 private:
  std::optional<bool> by_mono_;
  std::optional<Nanos> local_offset_;  // A timestamp less its mono_ns.
  bool has_zone_ = false;
  std::optional<Nanos> first_;
  Nanos last_ = 0;
};

}  // namespace jankbox::importer
