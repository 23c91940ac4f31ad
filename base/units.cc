#include "base/units.h"

#include <cmath>
#include <span>

#include "base/text.h"

namespace jankbox {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr Unit kSizeUnits[] = {{"b", 1},    {"kib", kKiB}, {"mib", kMiB}, {"gib", kGiB}, {"tib", 1024 * kGiB},
                               {"k", kKiB}, {"m", kMiB},   {"g", kGiB},   {"kb", 1e3},   {"mb", 1e6},
                               {"gb", 1e9}, {"tb", 1e12}};
constexpr Unit kTimeUnits[] = {
    {"ns", 1},        {"us", kMicrosecond}, {"µs", kMicrosecond}, {"ms", kMillisecond}, {"s", kSecond},
    {"sec", kSecond}, {"m", kMinute},       {"min", kMinute},     {"h", kHour},         {"d", kDay}};

Result<int64_t> ParseQuantity(std::string_view text, std::span<const Unit> units, std::string_view examples) {
  text = Trim(text);
  const size_t split = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = ParseNumber<double>(text.substr(0, split));
  const std::string unit_name = Lowercase(Trim(text.substr(split)));
  if (number && unit_name.empty()) {
    if (*number == 0) return 0;
    return Fail("{} has no unit; write it like {}", Quoted(text), examples);
  }
  for (const Unit& unit : units) {
    if (!number || unit.name != unit_name) continue;
    if (*number * unit.factor >= static_cast<double>(kNever)) return Fail("{} is too large", Quoted(text));
    return std::llround(*number * unit.factor);
  }
  return Fail("cannot read {}; write it like {}", Quoted(text), examples);
}

std::string FormatQuantity(double value, std::span<const Unit> ascending) {
  Unit unit = ascending.front();
  for (const Unit& larger : ascending) {
    if (std::abs(value) >= larger.factor) unit = larger;
  }
  const double scaled = value / unit.factor;
  return std::abs(scaled) >= 100 ? Format("{:.0f} {}", scaled, unit.name)
                                 : Format("{:.3g} {}", scaled, unit.name);
}

}  // namespace

Result<uint64_t> ParseSize(std::string_view text) {
  return static_cast<uint64_t>(JB_TRY(ParseQuantity(text, kSizeUnits, "512KiB, 16MiB or 1GiB")));
}

Result<Nanos> ParseDuration(std::string_view text) {
  return ParseQuantity(text, kTimeUnits, "100ms, 2s or 5m");
}

std::string FormatSize(uint64_t bytes) {
  static constexpr Unit kShown[] = {{"B", 1}, {"KiB", kKiB}, {"MiB", kMiB}, {"GiB", kGiB}};
  return FormatQuantity(static_cast<double>(bytes), kShown);
}

std::string FormatDuration(Nanos duration) {
  static constexpr Unit kShown[] = {{"ns", 1},      {"µs", kMicrosecond}, {"ms", kMillisecond},
                                    {"s", kSecond}, {"min", kMinute},     {"h", kHour}};
  return duration == 0 ? "0 s" : FormatQuantity(static_cast<double>(duration), kShown);
}

}  // namespace jankbox
