#include "config/ini.h"

#include <iconv.h>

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

Result<std::string> ParseValue(std::string_view text) {
  const std::string_view trimmed = Trim(text);
  if (!trimmed.starts_with('"') && !trimmed.starts_with('\'')) return std::string(WithoutComment(text));
  const size_t close = trimmed.find(trimmed[0], 1);
  if (close == std::string_view::npos) return Fail("the value's quote is never closed");
  const std::string_view rest = Trim(trimmed.substr(close + 1));
  if (!rest.empty() && !StartsComment(rest))
    return Fail("text follows the closing quote; quote the whole value");
  return std::string(trimmed.substr(1, close - 1));
}

}  // namespace

Result<std::string> AsUtf8(std::string_view content) {
  if (!content.starts_with("\xFF\xFE") && !content.starts_with("\xFE\xFF")) {
    return std::string(WithoutByteOrderMark(content));
  }
  std::string text(2 * content.size(), '\0');
  char* from = const_cast<char*>(content.data());
  char* to = text.data();
  size_t from_left = content.size();
  size_t to_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  if (converter != reinterpret_cast<iconv_t>(-1)) {
    iconv(converter, &from, &from_left, &to, &to_left);
    iconv_close(converter);
  }
  if (from_left != 0) return Fail("cannot read it as UTF-16; save it as UTF-8");
  text.resize(text.size() - to_left);
  return text;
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
  int number = 0;
  for (std::string_view line : Split(*text, text->find('\n') == std::string::npos ? '\r' : '\n')) {
    std::string origin = Format("{}:{}", file_name, ++number);
    line = Trim(line);
    if (line.empty() || StartsComment(line)) continue;
    if (const std::string_view header = WithoutComment(line);
        header.starts_with('[') && header.ends_with(']')) {
      section = Lowercase(Trim(header.substr(1, header.size() - 2)));
      continue;
    }
    // The line is not quoted back, since it may hold a secret.
    const size_t equals = line.find('=');
    if (equals == std::string_view::npos) {
      return Fail("{}: expected [section] or key = value; start a comment with #", origin);
    }
    auto value = ParseValue(line.substr(equals + 1));
    if (!value) return value.error().In(origin);
    std::string key = Lowercase(Trim(line.substr(0, equals)));
    if (!section.empty() && key.find('.') == std::string::npos) key = Format("{}.{}", section, key);
    assignments.push_back({std::move(key), std::move(*value), std::move(origin)});
  }
  return assignments;
}

}  // namespace jankbox::config
