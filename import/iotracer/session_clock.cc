#include "import/iotracer/session_clock.h"

#include <algorithm>
#include <cstdlib>

#include "import/input/cursor.h"
#include "import/iotracer/cells.h"

namespace jankbox::importer {
namespace {

constexpr Nanos kZoneStep = 15 * kMinute;
constexpr Nanos kFarthestZone = 14 * kHour;
// Leaves room within kNever for a request's latency before the first row.
constexpr Nanos kLongestSession = kNever / 4;

// The time zone that is this far from UTC, give or take a clock's drift.
std::optional<Nanos> ZoneNear(Nanos local_offset, Nanos utc_offset) {
  const Nanos distance = (local_offset / 2 - utc_offset / 2);  // Halved, so that it cannot overflow.
  if (std::abs(distance) > kFarthestZone) return std::nullopt;
  const Nanos zone = (2 * distance + (distance < 0 ? -kZoneStep : kZoneStep) / 2) / kZoneStep * kZoneStep;
  return std::abs(2 * distance - zone) < 2 * kSecond ? std::optional(zone) : std::nullopt;
}

}  // namespace

Result<Nanos> SessionClock::SortKey(const Cells& cells, bool may_be_cut, std::optional<Nanos> stated_offset) {
  // A row of totals has a sum in mono_ns.
  if (!IsAbsent(cells.timestamp) && std::none_of(cells.timestamp.begin(), cells.timestamp.end(), IsDigit)) {
    return Fail("timestamp is a word, so the row is not data");
  }
  if (!by_mono_) by_mono_ = cells.mono.has_value();
  std::optional<uint64_t> mono =
      *by_mono_ && cells.mono ? ReadWhole(*cells.mono, cells.group_mark) : std::nullopt;
  if (mono && *mono > kNever) mono.reset();
  if (mono && local_offset_ && !may_be_cut) return static_cast<Nanos>(*mono);

  const std::optional<DateTime> time = ReadDateTime(cells.timestamp);
  if (mono) {
    const auto key = static_cast<Nanos>(*mono);
    if (!time) return key;
    // A number that has lost a digit is a tenth of what it was.
    const bool is_short = local_offset_ ? key < time->wall / 2 - *local_offset_ / 2
                                        : stated_offset && !ZoneNear(time->wall - key, *stated_offset);
    if (may_be_cut && is_short) return Fail("the row is cut short");
    if (!local_offset_) local_offset_ = time->wall - key;
    has_zone_ = time->has_zone;
    return key;
  }
  if (*by_mono_ && (!time || !local_offset_ || may_be_cut)) {
    return Fail(
        "mono_ns is not a whole number in all its digits; if a spreadsheet rounded it, remove the column");
  }
  if (!time) return Fail("{}", kUnreadableTimestamp);
  has_zone_ = time->has_zone;
  const Nanos key = time->wall - (*by_mono_ ? *local_offset_ : 0);
  const bool fits = *by_mono_ ? key >= 0 && key <= kNever
                              : !first_ || (key - *first_ < kLongestSession && last_ - key < kLongestSession);
  if (!fits) return Fail("timestamp is far from the session's other times");
  return key;
}

void SessionClock::ExtendTo(Nanos key, Nanos duration) {
  const Nanos begin = key - std::min(duration, kDay);
  last_ = first_ ? std::max(last_, key) : key;
  first_ = std::min(first_.value_or(begin), begin);
}

SessionClock::Timeline SessionClock::Finish(std::optional<Nanos> stated_offset) const {
  constexpr std::string_view kNoZone = "the session gives no time zone, so its local times stand as UTC";
  if (!first_) return {.mono_to_real_offset = stated_offset.value_or(0)};
  if (!*by_mono_) {
    const Nanos origin = *first_ / kSecond * kSecond - kSecond;
    return {origin, *first_ - origin, last_ - origin, origin, 0, has_zone_ ? "" : kNoZone};
  }
  Timeline timeline{.begin = std::max<Nanos>(*first_, 0), .end = last_};
  if (stated_offset) {
    timeline.mono_to_real_offset = *stated_offset;
    if (local_offset_) timeline.zone = ZoneNear(*local_offset_, *stated_offset).value_or(0);
  } else if (local_offset_) {
    timeline.mono_to_real_offset = std::max(*local_offset_, -kNever);
    timeline.caveat = has_zone_ ? "" : kNoZone;
  } else {
    timeline.caveat = "no timestamp of the session could be read, so dates count from 1970";
  }
  return timeline;
}

}  // namespace jankbox::importer
