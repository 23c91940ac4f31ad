#include "config/ini.h"

#include <algorithm>
#include <locale>

#include "base/text.h"

namespace jankbox::config {
namespace {

bool StartsComment(std::string_view text) { return text.starts_with('#') || text.starts_with(';'); }

std::string_view WithoutComment(std::string_view text) {
  for (size_t at = 0; at < text.size(); ++at) {
    if ((text[at] == ' ' || text[at] == '\t') && StartsComment(text.substr(at + 1)))
      return Trim(text.substr(0, at));
  }
  return Trim(text);
}

// Word processors and phones turn quotes into the curly ones.
constexpr std::pair<std::string_view, std::string_view> kQuotePairs[] = {
    {"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}, {"„", "“"}};

// Removes the quoted text from the start of `rest` and returns it. Returns nullopt if `rest` does not start
// with a quote.
Result<std::optional<std::string_view>> TakeQuoted(std::string_view& rest) {
  for (const auto& [open, close] : kQuotePairs) {
    if (!rest.starts_with(open)) continue;
    const size_t end = rest.find(close, open.size());
    if (end == std::string_view::npos) return Fail("the value's quote is never closed");
    const std::string_view quoted = rest.substr(open.size(), end - open.size());
    rest.remove_prefix(end + close.size());
    return std::optional(quoted);
  }
  return std::optional<std::string_view>();
}

// Each item of a list may have quotes of its own.
Result<std::string> ParseValue(std::string_view text) {
  std::string value;
  // Accept a list as TOML and JSON write it. Other brackets may belong to a glob or an IPv6 address.
  const bool bracketed = Trim(text).starts_with("[\"") || Trim(text).starts_with("['");
  if (bracketed) text = Trim(text).substr(1);
  for (;;) {
    std::string_view rest = Trim(text);
    if (const auto quoted = JB_TRY(TakeQuoted(rest))) {
      value += *quoted;
      rest = Trim(rest);
      if (bracketed && rest.starts_with(']')) rest = Trim(rest.substr(1));
      const bool item_follows =
          rest.starts_with(',') || (rest.starts_with(';') && Trim(rest.substr(1)).starts_with('"'));
      if (!item_follows) {
        if (rest.empty() || StartsComment(rest)) return value;
        return Fail("text follows the closing quote; quote the whole value");
      }
    } else {
      const std::string_view plain = WithoutComment(text);
      const size_t comma = plain.find(',');
      if (plain.empty()) return value;
      // Keep the spaces after a comma, because the value may not be a list.
      if (!value.empty()) value += text.substr(0, plain.data() - text.data());
      // A semicolon at the end is a habit from other languages.
      if (comma == std::string_view::npos)
        return value.append(plain.substr(0, plain.find_last_not_of(';') + 1));
      value += plain.substr(0, comma);
      rest = text.substr(plain.data() - text.data() + comma);
    }
    value += ',';
    text = rest.substr(1);
  }
}

// Files that were joined, or edited on two systems, mix line ends and have byte order marks inside.
std::vector<std::string_view> LinesOfAnySystem(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::string_view unix_line : Split(text, '\n')) {
    while (unix_line.ends_with('\r')) unix_line.remove_suffix(1);
    for (const std::string_view line : Split(unix_line, '\r'))
      lines.push_back(Trim(WithoutByteOrderMark(line)));
  }
  return lines;
}

bool IsKeyLike(std::string_view word) {
  return !word.empty() && std::all_of(word.begin(), word.end(), [](unsigned char letter) {
    return isalnum(letter) != 0 || letter == '_' || letter == '.';
  });
}

// Returns the position of the '=' between key and value, or of the ':' that other INI readers allow.
size_t FindSeparator(std::string_view line) {
  const size_t first = line.find_first_of("=:");
  return first != std::string_view::npos && IsKeyLike(Trim(line.substr(0, first))) ? first : line.find('=');
}

// Returns whether a file's first line is a title to skip. "pool.size 2MiB" is not a title, but a setting that
// lacks its '='.
bool IsTitle(std::string_view line) {
  if (line.starts_with('[') || line.find('=') != std::string_view::npos) return false;
  const std::string word = Lowercase(line.substr(0, line.find_first_of(" \t:,;")));
  return word.find('.') == std::string::npos || word.ends_with(".conf");
}

bool IsUnderline(std::string_view line) { return line.find_first_not_of("=-") == std::string_view::npos; }

}  // namespace

Result<std::string> AsUtf8(std::string_view content) {
  if (!content.starts_with("\xFF\xFE") && !content.starts_with("\xFE\xFF")) {
    return std::string(WithoutByteOrderMark(content));
  }
  const size_t high = content[0] == '\xFE' ? 0 : 1;
  std::u16string units;
  for (size_t at = 2; at + 1 < content.size(); at += 2) {
    units += static_cast<char16_t>(static_cast<uint8_t>(content[at + high]) << 8 |
                                   static_cast<uint8_t>(content[at + 1 - high]));
  }
  // iconv is avoided because it loads its converters from files that a static program does not have.
  const auto& converter = std::use_facet<std::codecvt<char16_t, char8_t, mbstate_t>>(std::locale::classic());
  std::u8string text(3 * units.size(), u8'\0');
  mbstate_t state{};
  const char16_t* const end = units.data() + units.size();
  const char16_t* read = nullptr;
  char8_t* written = nullptr;
  converter.out(state, units.data(), end, read, text.data(), text.data() + text.size(), written);
  if (read != end || content.size() % 2 != 0) return Fail("cannot read it as UTF-16; save it as UTF-8");
  return std::string(text.data(), written);
}

Result<std::vector<Assignment>> ParseIni(std::string_view content, std::string_view file_name) {
  auto text = AsUtf8(content);
  if (!text) return text.error().In(file_name);
  // Text that was copied from a web page has no-break spaces.
  for (size_t at = 0; (at = text->find("\xC2\xA0", at)) != std::string::npos;) {
    text->erase(at, 1)[at] = ' ';
  }
  if (text->find('\0') != std::string::npos) return Fail("{}: not a text file; save it as UTF-8", file_name);

  std::vector<Assignment> assignments;
  std::string section;
  std::vector<std::string_view> lines = LinesOfAnySystem(*text);
  const auto says_something = [](std::string_view line) {
    return !IsUnderline(line) && !StartsComment(line);
  };
  // Skip a title only if settings follow it. A lone line of text is more likely the wrong file, such as a
  // key.
  if (const auto first = std::find_if(lines.begin(), lines.end(), says_something);
      first != lines.end() && IsTitle(*first) && std::any_of(first + 1, lines.end(), says_something)) {
    *first = {};
  }
  int number = 0;
  for (const std::string_view line : lines) {
    std::string origin = Format("{}:{}", file_name, ++number);
    if (!says_something(line)) continue;
    if (const std::string_view header = WithoutComment(line);
        header.starts_with('[') && header.ends_with(']')) {
      section = Lowercase(Trim(header.substr(1, header.size() - 2)));
      continue;
    }
    // The line is not quoted back, since it may hold a secret.
    const size_t equals = FindSeparator(line);
    if (equals == std::string_view::npos) {
      return Fail("{}: expected [section] or key = value; start a comment with #", origin);
    }
    auto value = ParseValue(line.substr(equals + 1));
    if (!value) return value.error().In(origin);
    if (ValidUtf8(*value) != *value)
      return Fail("{}: the value is not UTF-8; save the file as UTF-8", origin);
    std::string key = Lowercase(Trim(line.substr(0, equals)));
    if (!section.empty() && key.find('.') == std::string::npos) key = Format("{}.{}", section, key);
    assignments.push_back({std::move(key), std::move(*value), std::move(origin)});
  }
  return assignments;
}

}  // namespace jankbox::config
