#include "base/text.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <numeric>

#include "base/format.h"

namespace jankbox {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n\v\f";

bool IsContinuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }

// The length of the well-formed sequence that starts `text` (Unicode, table 3-7), or 0.
size_t SequenceLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < length || !std::all_of(text.begin() + 1, text.begin() + length, IsContinuation)) return 0;
  const auto second = static_cast<uint8_t>(text[1]);
  const bool overlong = (lead == 0xE0 && second < 0xA0) || (lead == 0xF0 && second < 0x90);
  const bool out_of_range = (lead == 0xED && second > 0x9F) || (lead == 0xF4 && second > 0x8F);
  return overlong || out_of_range ? 0 : length;
}

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view Trim(std::string_view text) {
  const size_t first = text.find_first_not_of(kWhiteSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kWhiteSpace) - first + 1);
}

std::string_view WithoutByteOrderMark(std::string_view text) {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::string Lowercase(std::string_view ascii) {
  std::string lower(ascii);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::vector<std::string_view> Split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end; (end = text.find(separator)) != std::string_view::npos; text.remove_prefix(end + 1)) {
    parts.push_back(text.substr(0, end));
  }
  parts.push_back(text);
  return parts;
}

std::vector<std::string_view> Words(std::string_view text) {
  const auto is_space = [](char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); };
  std::vector<std::string_view> words;
  for (auto at = text.begin(); (at = std::find_if_not(at, text.end(), is_space)) != text.end();) {
    const auto end = std::find_if(at, text.end(), is_space);
    words.emplace_back(at, end);
    at = end;
  }
  return words;
}

std::string Join(std::span<const std::string> parts, std::string_view separator) {
  std::string joined;
  for (const std::string& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

std::string Hex(std::string_view bytes) {
  static constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (const char byte : bytes) {
    hex += kDigits[static_cast<uint8_t>(byte) >> 4];
    hex += kDigits[byte & 15];
  }
  return hex;
}

std::string ValidUtf8(std::string_view bytes) {
  std::string valid;
  while (!bytes.empty()) {
    const size_t length = bytes[0] == '\0' ? 0 : SequenceLength(bytes);
    valid += length == 0 ? "\xEF\xBF\xBD" : bytes.substr(0, length);
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

std::string_view Truncated(std::string_view text, size_t limit) {
  if (text.size() <= limit) return text;
  for (int backed = 0; backed < 3 && limit > 0 && IsContinuation(text[limit]); ++backed) --limit;
  return text.substr(0, limit);
}

std::string Printable(std::string_view bytes) {
  std::string shown;
  while (!bytes.empty()) {
    const size_t length = SequenceLength(bytes);
    const auto lead = static_cast<uint8_t>(bytes[0]);
    const bool c1_control = length == 2 && lead == 0xC2 && static_cast<uint8_t>(bytes[1]) < 0xA0;
    const bool escape = length == 0 || lead < 0x20 || lead == 0x7F || c1_control;
    if (escape) {
      shown += "\\x";
      shown += Hex(bytes.substr(0, 1));
    } else {
      shown += bytes.substr(0, length);
    }
    bytes.remove_prefix(escape ? 1 : length);
  }
  return shown;
}

std::string Quoted(std::string_view bytes) {
  constexpr size_t kLimit = 80;
  std::string quoted = "\"";
  quoted += Printable(Truncated(bytes, kLimit));
  quoted += bytes.size() > kLimit ? "…\"" : "\"";
  return quoted;
}

std::string_view Nearest(std::string_view word, std::span<const std::string_view> candidates) {
  word = word.substr(0, 100);
  const auto nearest = std::min_element(candidates.begin(), candidates.end(), [&](auto a, auto b) {
    return EditDistance(word, a) < EditDistance(word, b);
  });
  return nearest == candidates.end() ? std::string_view() : *nearest;
}

std::string PercentEncoded(std::string_view text) {
  constexpr std::string_view kUnreservedMarks = "-._~";
  std::string encoded;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if ((isascii(byte) != 0 && isalnum(byte) != 0) ||
        kUnreservedMarks.find(character) != std::string_view::npos) {
      encoded += character;
    } else {
      encoded += Format("%{:02X}", byte);
    }
  }
  return encoded;
}

}  // namespace jankbox
