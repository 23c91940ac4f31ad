// Parses the text that ASan, TSan and UBSan print on stderr.
#include <algorithm>
#include <optional>

#include "base/text.h"
#include "replay/checks/reports.h"

namespace jankbox::replay {
namespace {

std::optional<std::string_view> TextAfter(std::string_view line, std::string_view mark) {
  const size_t at = line.find(mark);
  return at == std::string_view::npos ? std::nullopt : std::optional(line.substr(at + mark.size()));
}

std::string_view TextBefore(std::string_view line, std::initializer_list<std::string_view> marks) {
  for (const std::string_view mark : marks) line = line.substr(0, line.find(mark));
  return line;
}

std::string Hyphenated(std::string_view words) {
  std::string kind = Lowercase(Trim(words));
  std::replace(kind.begin(), kind.end(), ' ', '-');
  return kind;
}

// "FILE:LINE:COLUMN: runtime error: MESSAGE"
Finding UndefinedBehavior(std::string_view line, std::string_view message) {
  Finding finding{.checker = "ubsan", .kind = "undefined-behavior", .message = std::string(message)};
  const std::vector<std::string_view> location = Split(TextBefore(line, {": runtime error: "}), ':');
  if (location.size() >= 2) {
    finding.file = location[0];
    finding.line = ParseNumber<uint32_t>(location[1]).value_or(0);
  }
  return finding;
}

std::optional<Finding> ParseReportHeading(std::string_view line) {
  if (const auto message = TextAfter(line, ": runtime error: ")) return UndefinedBehavior(line, *message);
  static constexpr std::pair<std::string_view, const char*> kHeadings[] = {
      {"ERROR: AddressSanitizer: ", "asan"},
      {"WARNING: ThreadSanitizer: ", "tsan"},
      {"ERROR: ThreadSanitizer: ", "tsan"},
      {"ERROR: UndefinedBehaviorSanitizer: ", "ubsan"}};
  for (const auto& [heading, checker] : kHeadings) {
    const auto rest = TextAfter(line, heading);
    if (!rest) continue;
    return Finding{.checker = checker,
                   .kind = Hyphenated(TextBefore(*rest, {" on ", " (", ":"})),
                   .message = std::string(TextBefore(*rest, {" (pid=", " at pc ", " (pc "}))};
  }
  return std::nullopt;
}

// " 0x1234 /path/to/module"
StackFrame UnresolvedFrame(std::string_view text) {
  text = Trim(text);
  const std::string_view offset = TextBefore(text, {" "});
  return {.module = std::string(Trim(text.substr(offset.size()))),
          .offset = ParseNumber<uint64_t>(TextAfter(offset, "0x").value_or(""), 16).value_or(0)};
}

class SanitizerReader {
 public:
  void ReadLine(std::string_view line) {
    if (auto begun = ParseReportHeading(line)) {
      open_ = findings_.size() < kMaxFindings;
      if (open_) findings_.push_back(std::move(*begun));
      title_.clear();
    } else if (open_ && line.starts_with(kSanitizerFrameMark)) {
      return AddFrame(line.substr(kSanitizerFrameMark.size()));
    } else if (open_ && line.starts_with("SUMMARY: ")) {
      // ASan's heading is prose for some kinds, such as "attempting double-free". This line has their name.
      const std::vector<std::string_view> words = Words(line);
      if (findings_.back().checker == "asan" && words.size() > 2) findings_.back().kind = Lowercase(words[2]);
      open_ = false;
    } else if (!line.empty()) {
      // ASan says where the address lies on the line before the stack's own title.
      const bool continues =
          title_.find(" is located ") != std::string::npos && title_.size() < kMaxReportLine;
      title_ = (continues ? title_ + ", " : "").append(line.substr(0, line.size() - line.ends_with(':')));
    }
    in_stack_ = false;
  }

  std::vector<Finding> Finish() && { return std::move(findings_); }

 private:
  void AddFrame(std::string_view text) {
    std::vector<FindingStack>& stacks = findings_.back().stacks;
    if (!in_stack_ && stacks.size() == kMaxStacks) return;
    if (!std::exchange(in_stack_, true)) stacks.push_back({std::exchange(title_, "")});
    if (stacks.back().frames.size() < kMaxStackFrames) stacks.back().frames.push_back(UnresolvedFrame(text));
  }

  std::vector<Finding> findings_;
  std::string title_;
  bool open_ = false;
  bool in_stack_ = false;
};

}  // namespace

std::vector<Finding> ReadSanitizerReports(std::string_view text) {
  SanitizerReader reader;
  for (const std::string_view line : Split(text, '\n'))
    reader.ReadLine(Trim(Truncated(line, kMaxReportLine)));
  return std::move(reader).Finish();
}

}  // namespace jankbox::replay
