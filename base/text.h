// String helpers: splitting, parsing, encoding, and making untrusted bytes safe to show.
#pragma once

#include <charconv>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace jankbox {

std::string_view Trim(std::string_view text);
std::string_view WithoutByteOrderMark(std::string_view text);
std::string Lowercase(std::string_view ascii);

// Keeps empty parts, so the result always has one more part than `text` has separators.
std::vector<std::string_view> Split(std::string_view text, char separator);
// The runs of characters between white space.
std::vector<std::string_view> Words(std::string_view text);
std::string Join(std::span<const std::string> parts, std::string_view separator);

// Returns nullopt unless the whole of `text` is a number.
template <class T>
std::optional<T> ParseNumber(std::string_view text, [[maybe_unused]] int base = 10) {
  T value{};
  const char* end = text.data() + text.size();
  std::from_chars_result parsed;
  if constexpr (std::is_floating_point_v<T>) {
    parsed = std::from_chars(text.data(), end, value);
  } else {
    parsed = std::from_chars(text.data(), end, value, base);
  }
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return value;
}

std::string Hex(std::string_view bytes);  // Lower case.

// Replaces each byte that is not part of valid UTF-8, and each NUL, with U+FFFD.
std::string ValidUtf8(std::string_view bytes);
// At most `limit` bytes, not ending inside a UTF-8 sequence.
std::string_view Truncated(std::string_view text, size_t limit);
// One line that is safe on a terminal: valid UTF-8, with control characters written as \xNN.
std::string Printable(std::string_view bytes);
// Makes `bytes` printable, shortens them and adds quotes, for showing user input in an error message.
std::string Quoted(std::string_view bytes);

// The candidate that is fewest edits away from `word`.
std::string_view Nearest(std::string_view word, std::span<const std::string_view> candidates);

// Encodes one component of a URL. Exactly RFC 3986's unreserved characters are kept, as S3's signatures
// require.
std::string PercentEncoded(std::string_view text);

}  // namespace jankbox
