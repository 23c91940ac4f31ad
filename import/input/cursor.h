// Scans a line of text without allocating.
#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>

namespace jankbox::importer {

constexpr bool IsDigit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool IsBlank(char letter) { return letter == ' ' || letter == '\t'; }

constexpr std::string_view WithoutBlanks(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

// Reads a line from left to right. Each step first passes over blanks, and takes nothing else if it fails.
class Cursor {
 public:
  explicit Cursor(std::string_view text) : text_(text) {}

  std::string_view Rest() {
    while (!text_.empty() && IsBlank(text_.front())) text_.remove_prefix(1);
    return text_;
  }

  bool Take(std::string_view literal) {
    if (!Rest().starts_with(literal)) return false;
    text_.remove_prefix(literal.size());
    return true;
  }

  template <class Integer>
  bool Number(Integer& value, int base = 10) {
    Rest();
    const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), value, base);
    if (error != std::errc()) return false;
    text_.remove_prefix(static_cast<size_t>(end - text_.data()));
    return true;
  }

  // Takes the text up to the next blank.
  std::string_view Word() {
    Rest();
    size_t size = 0;
    while (size < text_.size() && !IsBlank(text_[size])) ++size;
    const std::string_view word = text_.substr(0, size);
    text_.remove_prefix(size);
    return word;
  }

  bool SkipPast(char letter) {
    const size_t at = text_.find(letter);
    if (at != std::string_view::npos) text_.remove_prefix(at + 1);
    return at != std::string_view::npos;
  }

 private:
  std::string_view text_;
};

}  // namespace jankbox::importer
