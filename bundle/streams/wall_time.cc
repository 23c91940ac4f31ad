#include "bundle/streams/wall_time.h"

#include <chrono>

#include "base/format.h"

namespace jankbox::bundle {

std::string_view WallTimeFormatter::Text(Nanos wall) {
  namespace chrono = std::chrono;
  const auto moment =
      chrono::floor<chrono::microseconds>(chrono::sys_time<chrono::nanoseconds>(chrono::nanoseconds(wall)));
  const auto second = chrono::floor<chrono::seconds>(moment);
  if (second.time_since_epoch().count() != second_) {
    second_ = second.time_since_epoch().count();
    const auto day = chrono::floor<chrono::days>(second);
    const chrono::year_month_day date(day);
    const chrono::hh_mm_ss time(second - day);
    text_ = Format("{:04}-{:02}-{:02} {:02}:{:02}:{:02}.000000", static_cast<int>(date.year()),
                   static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                   time.hours().count(), time.minutes().count(), time.seconds().count());
  }
  auto microseconds = static_cast<uint32_t>((moment - second).count());
  for (auto digit = text_.rbegin(); *digit != '.'; ++digit, microseconds /= 10) {
    *digit = static_cast<char>('0' + microseconds % 10);
  }
  return text_;
}

}  // namespace jankbox::bundle
