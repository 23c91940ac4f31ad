// The names by which enumerators stand in files and in output. Code compares enumerators, and never names.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// Names each enumerator of `Enum`, in order from zero. It defines NamesOf, and NameOf, which returns empty
// text for a value that is no enumerator.
#define JB_ENUM_NAMES(Enum, ...)                                                       \
  inline constexpr std::string_view k##Enum##Names[] = {__VA_ARGS__};                  \
  constexpr std::span<const std::string_view> NamesOf(Enum) { return k##Enum##Names; } \
  constexpr std::string_view NameOf(Enum value) {                                      \
    const auto index = static_cast<size_t>(value);                                     \
    return index < NamesOf(value).size() ? NamesOf(value)[index] : std::string_view(); \
  }

namespace jankbox {

template <class Enum>
constexpr std::optional<Enum> ParseEnum(std::string_view name) {
  if (name.empty()) return std::nullopt;
  const std::span<const std::string_view> names = NamesOf(Enum{});
  for (size_t index = 0; index < names.size(); ++index) {
    if (names[index] == name) return static_cast<Enum>(index);
  }
  return std::nullopt;
}

// An enumerator as a file names it. A later version may have written a name that this one does not know.
// Such a name equals no enumerator, but is kept so that it can be shown.
template <class Enum, class Text = std::string>
class OpenEnum {
 public:
  constexpr OpenEnum() = default;
  constexpr OpenEnum(Enum value) : name_(NameOf(value)), value_(value) {}
  constexpr explicit OpenEnum(std::string_view name) : name_(name), value_(ParseEnum<Enum>(name)) {}

  constexpr const Text& name() const { return name_; }
  constexpr std::optional<Enum> value() const { return value_; }
  constexpr bool operator==(Enum other) const { return value_ == other; }

 private:
  Text name_;
  std::optional<Enum> value_;
};

}  // namespace jankbox
