#include "import/iotracer/cells.h"

#include <strings.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "base/text.h"
#include "events/records.h"
#include "import/input/cursor.h"

namespace jankbox::importer {
namespace {

// The value is `digits` times ten to the power of `exponent`.
struct Decimal {
  std::string digits;
  int exponent = 0;
};

bool HasOnlyDigits(std::string_view text) { return std::all_of(text.begin(), text.end(), IsDigit); }

// Appends the digits of `text`. Fails unless its separators stand between groups of three digits.
bool AppendGroups(std::string_view text, std::string& digits) {
  constexpr std::string_view kMarks[] = {",", ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF"};
  for (bool first = true;; first = false) {
    const size_t size = std::min(text.find_first_not_of("0123456789"), text.size());
    const bool last = size == text.size();
    if (first ? !last && (size == 0 || size > 3 || text[0] == '0') : size != 3) return false;
    digits += text.substr(0, size);
    if (last) return true;
    text.remove_prefix(size);
    const auto* mark = std::find_if(std::begin(kMarks), std::end(kMarks),
                                    [&](std::string_view known) { return text.starts_with(known); });
    if (mark == std::end(kMarks)) return false;
    text.remove_prefix(mark->size());
  }
}

// Where the fraction's mark is, or the text's size if it has none. Nothing if that cannot be told.
std::optional<size_t> FindDecimalMark(std::string_view text, bool is_whole, char group_mark) {
  const size_t last = text.find_last_of(".,");
  if (last == std::string_view::npos || text.find(text[last]) != last) return text.size();
  const bool may_group = text.size() - last == 4 && last >= 1 && last <= 3 && text[0] != '0';
  if (!may_group) return last;
  const bool groups_here = text[last] == group_mark;
  if (!is_whole) return groups_here ? std::nullopt : std::optional(last);
  return groups_here || !text.ends_with("000") ? std::optional(text.size()) : std::nullopt;
}

std::optional<Decimal> ReadDecimal(std::string_view text, bool is_whole, char group_mark) {
  constexpr size_t kLongestNumber = 64;
  text = WithoutBlanks(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text.size() > kLongestNumber) return std::nullopt;
  Decimal number;
  std::optional<size_t> mark;
  if (const size_t e = text.find_first_of("eE"); e != std::string_view::npos) {
    const auto exponent = ParseNumber<int8_t>(text.substr(e + 1 + text.substr(e + 1).starts_with('+')));
    if (!exponent) return std::nullopt;
    number.exponent += *exponent;
    text = text.substr(0, e);
    mark = std::min(text.find_first_of(".,"), text.size());
  } else {
    mark = FindDecimalMark(text, is_whole, group_mark);
  }
  if (!mark || !AppendGroups(text.substr(0, *mark), number.digits)) return std::nullopt;
  const std::string_view fraction = text.substr(std::min(*mark + 1, text.size()));
  number.digits += fraction;
  number.exponent -= static_cast<int>(fraction.size());
  if (number.digits.empty() || !HasOnlyDigits(fraction)) return std::nullopt;
  return number;
}

// Removes the digits after the decimal point, and returns them.
std::string SplitOffFraction(Decimal& number) {
  if (number.exponent >= 0) {
    number.digits.append(static_cast<size_t>(number.exponent), '0');
    return "";
  }
  const auto count = static_cast<size_t>(-number.exponent);
  if (number.digits.size() <= count) number.digits.insert(0, count + 1 - number.digits.size(), '0');
  std::string fraction = number.digits.substr(number.digits.size() - count);
  number.digits.resize(number.digits.size() - count);
  return fraction;
}

std::optional<std::chrono::year_month_day> ReadDate(Cursor& cursor) {
  constexpr std::string_view kMonths[] = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                          "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
  uint16_t first = 0, second = 0, third = 0;
  const auto take_mark = [&] { return cursor.Take("-") || cursor.Take("/") || cursor.Take("."); };
  const auto date = [](int year, unsigned month, unsigned day) {
    return std::chrono::year(year) / std::chrono::month(std::min(month, 99U)) /
           std::chrono::day(std::min(day, 99U));
  };
  if (!cursor.Number(first)) return std::nullopt;
  bool day_first = cursor.Rest().starts_with('.');
  take_mark();
  if (!cursor.Number(second)) {
    while (second < std::size(kMonths) && !cursor.Take(kMonths[second])) ++second;
    ++second;
    day_first = true;
  }
  take_mark();
  if (!cursor.Number(third)) return std::nullopt;
  if (first > 31) return date(first, second, third);
  if (day_first || first > 12 || first == second) return date(third, second, first);
  return second > 12 ? std::optional(date(third, first, second)) : std::nullopt;
}

// "Z", "UTC", "+02", "+0200" or "-05:30".
std::optional<Nanos> ReadZone(std::string_view text) {
  if (text == "Z" || text == "z" || text == "UTC") return 0;
  if (text.size() < 3 || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  const std::string_view minute_text = text.substr(text.substr(3).starts_with(':') ? 4 : 3);
  const auto hours = ParseNumber<uint8_t>(text.substr(1, 2));
  const auto minutes = ParseNumber<uint8_t>(minute_text.empty() ? "0" : minute_text);
  if (!hours || !minutes || *hours > 14 || *minutes > 59) return std::nullopt;
  return (text[0] == '-' ? -1 : 1) * (*hours * kHour + *minutes * kMinute);
}

}  // namespace

bool IsAbsent(std::string_view cell) {
  if (cell.empty() || IsDigit(cell[0])) return cell.empty();
  constexpr std::string_view kWords[] = {"-", "na", "n/a", "#n/a", "nan", "nat", "null", "none"};
  return std::any_of(std::begin(kWords), std::end(kWords), [&](std::string_view word) {
    return word.size() == cell.size() && strncasecmp(word.data(), cell.data(), word.size()) == 0;
  });
}

std::optional<uint64_t> ReadWhole(std::string_view cell, char group_mark) {
  if (const auto plain = ParseNumber<uint64_t>(cell)) return plain;
  std::optional<Decimal> number = ReadDecimal(cell, /*is_whole=*/true, group_mark);
  if (!number || number->exponent > 0) return std::nullopt;
  if (SplitOffFraction(*number).find_first_not_of('0') != std::string::npos) return std::nullopt;
  return ParseNumber<uint64_t>(number->digits);
}

std::optional<uint64_t> ReadScaled(std::string_view cell, int decimals, char group_mark) {
  std::optional<Decimal> number = ReadDecimal(cell, /*is_whole=*/false, group_mark);
  if (!number) return std::nullopt;
  number->exponent += decimals;
  const std::string fraction = SplitOffFraction(*number);
  const auto scaled = ParseNumber<int64_t>(number->digits);
  if (!scaled) return std::nullopt;
  return static_cast<uint64_t>(*scaled) + (!fraction.empty() && fraction[0] >= '5');
}

std::optional<DateTime> ReadDateTime(std::string_view cell) {
  namespace chrono = std::chrono;
  Cursor cursor(cell);
  const std::optional<chrono::year_month_day> date = ReadDate(cursor);
  if (!date || !date->ok() || date->year() < chrono::year(1969) || date->year() > chrono::year(2200))
    return std::nullopt;
  if (!cursor.Take("T")) cursor.Take("t");
  uint8_t hour = 0, minute = 0, second = 0;
  const auto time_part = [&](uint8_t& part) { return cursor.Take(":") && cursor.Number(part) && part <= 60; };
  if (!cursor.Number(hour) || hour > 23 || !time_part(minute) || !time_part(second)) return std::nullopt;
  DateTime time{chrono::sys_days(*date).time_since_epoch().count() * kDay + hour * kHour + minute * kMinute +
                second * kSecond};

  const bool has_fraction = cursor.Take(".") || cursor.Take(",");
  std::string_view rest = cursor.Rest();
  for (Nanos unit = kSecond / 10; has_fraction && !rest.empty() && IsDigit(rest[0]); unit /= 10) {
    time.wall += (rest[0] - '0') * unit;
    rest.remove_prefix(1);
  }
  rest = WithoutBlanks(rest);
  if (rest.empty()) return time;
  const std::optional<Nanos> zone = ReadZone(rest);
  return zone ? std::optional(DateTime{time.wall - *zone, true}) : std::nullopt;
}

std::optional<uint32_t> ReadDeviceCell(std::string_view cell) {
  Cursor cursor(cell);
  uint32_t major_number = 0, minor_number = 0;
  if (!cursor.Number(minor_number)) return std::nullopt;
  if (cursor.Take(":")) {
    major_number = minor_number;
    if (!cursor.Number(minor_number)) return std::nullopt;
  } else {
    cursor.Take(".0");  // From pandas, for a column of numbers with a gap.
  }
  const uint32_t device = events::DeviceNumber(major_number, minor_number);
  const bool fits =
      events::DeviceMajor(device) == major_number && events::DeviceMinor(device) == minor_number;
  return fits && cursor.Rest().empty() ? std::optional(device) : std::nullopt;
}

}  // namespace jankbox::importer
