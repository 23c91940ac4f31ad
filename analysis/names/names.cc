#include "analysis/names/names.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "bundle/privacy/anonymizer.h"
#include "config/ini.h"
#include "config/key_file.h"

namespace jankbox::analysis {
namespace {

constexpr size_t kMaxNamesFileBytes = 256 * kMiB;
constexpr size_t kKernelNameBytes = 15;

bool IsLetterOrDigit(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

bool IsPseudonym(std::string_view word) {
  return word.size() == kPseudonymDigits &&
         word.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

// The pseudonym of a file name includes the extension, which may also follow it in clear text. Returns the
// size of that repeated extension, or zero.
size_t RepeatedExtensionSize(std::string_view name, std::string_view following) {
  const std::string_view extension = name.substr(std::min(name.rfind('.'), name.size()));
  if (!following.starts_with(extension)) return 0;
  following.remove_prefix(extension.size());
  return following.empty() || !IsLetterOrDigit(following.front()) ? extension.size() : 0;
}

Result<std::string> ReadNamesText(const std::string& path, const std::string& shown_path) {
  const std::string bytes =
      JB_TRY(path == "-" ? ReadAll(STDIN_FILENO, kMaxNamesFileBytes) : ReadFile(path, kMaxNamesFileBytes));
  Result<std::string> text = config::AsUtf8(bytes);
  if (!text) return text.error().In(shown_path);
  if (text->find('\0') != std::string::npos) {
    return Fail("{}: not a text file; give one name or path on each line, in UTF-8", shown_path);
  }
  std::replace(text->begin(), text->end(), '\r', text->find('\n') == std::string::npos ? '\n' : ' ');
  return text;
}

Result<Names> ParseJsonNames(std::string_view text) {
  const auto document = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto listed = document.find("names");
  if (listed == document.end() || !listed->is_object()) {
    return Fail("not the JSON of jankbox unmask, which has an object \"names\"; make the file again");
  }
  Names names;
  for (const auto& entry : listed->items()) {
    if (!IsPseudonym(entry.key()) || !entry.value().is_string()) {
      return Fail("{} is not a pseudonym with a name; make the file again", Quoted(entry.key()));
    }
    names[entry.key()] = entry.value().get<std::string>();
  }
  return names;
}

void AddPathComponents(std::string_view path, bundle::Anonymizer& anonymizer, Names& names) {
  for (const std::string_view component : Split(path, '/')) {
    if (!component.empty()) names.try_emplace(anonymizer.Pseudonym(component), component);
  }
}

// The kernel truncates task names by bytes, even inside a character. The name is stored truncated too, since
// many full names may share that prefix.
void AddTaskName(std::string_view name, bundle::Anonymizer& anonymizer, Names& names) {
  if (name.empty()) return;
  names.try_emplace(anonymizer.Pseudonym(name.substr(0, kKernelNameBytes)),
                    Truncated(name, kKernelNameBytes));
}

// A line may be a thread's name, a path with spaces or a command line, so it is tried as each.
void AddCandidate(std::string_view line, bundle::Anonymizer& anonymizer, Names& names) {
  std::vector<std::string_view> readings = Words(line);
  readings.push_back(line);
  if (line.size() > 2 && line.starts_with('"') && line.ends_with('"')) {
    readings.push_back(line.substr(1, line.size() - 2));
  }
  for (const std::string_view reading : readings) {
    AddPathComponents(reading, anonymizer, names);
    AddTaskName(reading, anonymizer, names);
    AddTaskName(reading.substr(reading.rfind('/') + 1), anonymizer, names);
  }
}

}  // namespace

Result<Names> ReadNames(const std::string& path, const config::Settings& settings) {
  const std::string shown_path = path == "-" ? "standard input" : Printable(path);
  const std::string text = JB_TRY(ReadNamesText(path, shown_path));
  // A candidate such as "{1b2c}" starts with a brace too.
  if (const std::string_view start = Trim(text);
      start.starts_with('{') && Trim(start.substr(1)).starts_with('"')) {
    Result<Names> parsed = ParseJsonNames(text);
    return parsed ? std::move(parsed) : parsed.error().In(shown_path);
  }
  if (ValidUtf8(text) != text)
    Log("{} is not all UTF-8, so some names may not match; save it as UTF-8", shown_path);

  Names names;
  std::optional<bundle::Anonymizer> anonymizer;
  size_t number = 0;
  for (const std::string_view padded : Split(text, '\n')) {
    ++number;
    const std::string_view line = Trim(padded);
    if (line.empty()) continue;
    if (const size_t gap = line.find_first_of(" \t");
        gap != std::string_view::npos && IsPseudonym(line.substr(0, gap))) {
      names[std::string(line.substr(0, gap))] = Trim(line.substr(gap));
      continue;
    }
    if (!anonymizer) {
      Result<std::string> key = config::LoadExistingKey(settings);
      if (!key) return key.error().In(Format("{}:{}: a candidate name needs the key", shown_path, number));
      anonymizer.emplace(bundle::Anonymizer::Policy{.key = std::move(*key)});
    }
    AddCandidate(line, *anonymizer, names);
  }
  return names;
}

std::string Unmasked(std::string_view text, const Names& names) {
  if (names.empty()) return std::string(text);
  std::string unmasked;
  size_t copied = 0;
  for (size_t at = 0; (at = FindPseudonym(text, at)) != std::string_view::npos;) {
    const size_t start = std::exchange(at, at + kPseudonymDigits);
    const auto found = names.find(text.substr(start, kPseudonymDigits));
    if (found == names.end()) continue;
    unmasked.append(text.substr(copied, start - copied)).append(found->second);
    copied = at += RepeatedExtensionSize(found->second, text.substr(at));
  }
  return unmasked.append(text.substr(copied));
}

size_t FindPseudonym(std::string_view text, size_t from) {
  while (from + kPseudonymDigits <= text.size()) {
    const size_t end = std::find_if_not(text.begin() + from, text.end(), IsLetterOrDigit) - text.begin();
    if (IsPseudonym(text.substr(from, end - from))) return from;
    from = end + 1;
  }
  return std::string_view::npos;
}

}  // namespace jankbox::analysis
