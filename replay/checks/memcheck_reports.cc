// Parses memcheck's XML (protocol 4), which has each element with text on a line of its own. Parsing by lines
// also works on the partial document that a killed run leaves.
#include "base/text.h"
#include "replay/checks/reports.h"

namespace jankbox::replay {
namespace {

std::string DecodeEntities(std::string_view text) {
  static constexpr std::pair<std::string_view, char> kEntities[] = {
      {"&amp;", '&'}, {"&lt;", '<'}, {"&gt;", '>'}};
  std::string plain;
  while (!text.empty()) {
    std::pair<std::string_view, char> next{text.substr(0, 1), text[0]};
    for (const auto& entity : kEntities) {
      if (text.starts_with(entity.first)) next = entity;
    }
    plain += next.second;
    text.remove_prefix(next.first.size());
  }
  return plain;
}

// InvalidWrite becomes invalid-write.
std::string ToKebabCase(std::string_view camel_case) {
  std::string kind;
  for (const char letter : camel_case) {
    if (letter >= 'A' && letter <= 'Z' && !kind.empty()) kind += '-';
    kind += letter;
  }
  return Lowercase(kind);
}

class MemcheckReader {
 public:
  void ReadElement(std::string_view tag, const std::string& text) {
    if (tag == "error") {
      finding_ = {.checker = "memcheck"};
      title_.clear();
    } else if (tag == "/error") {
      // A replay stops in mid-run, so what it has not freed proves nothing.
      if (findings_.size() < kMaxFindings && !finding_.kind.empty() && !finding_.kind.starts_with("leak"))
        findings_.push_back(std::exchange(finding_, {}));
    } else if (tag == "kind") {
      finding_.kind = ToKebabCase(text);
    } else if (tag == "what") {
      finding_.message = text;
    } else if (tag == "auxwhat") {
      title_ = text;
    } else if (tag == "stack") {
      stack_ = {std::exchange(title_, "")};
    } else if (tag == "/stack") {
      if (finding_.stacks.size() < kMaxStacks) finding_.stacks.push_back(std::exchange(stack_, {}));
    } else {
      ReadFrameElement(tag, text);
    }
  }

  std::vector<Finding> Finish() && { return std::move(findings_); }

 private:
  void ReadFrameElement(std::string_view tag, const std::string& text) {
    if (tag == "obj") frame_.module = text;
    if (tag == "fn") frame_.function = text;
    if (tag == "dir") folder_ = text + "/";
    if (tag == "file") frame_.file = folder_ + text;
    if (tag == "line") frame_.line = ParseNumber<uint32_t>(text).value_or(0);
    if (tag != "/frame") return;
    if (stack_.frames.size() < kMaxStackFrames) stack_.frames.push_back(frame_);
    frame_ = {};
    folder_.clear();
  }

  std::vector<Finding> findings_;
  Finding finding_;
  FindingStack stack_;
  StackFrame frame_;
  std::string title_;
  std::string folder_;
};

}  // namespace

std::vector<Finding> ReadMemcheckXml(std::string_view xml) {
  MemcheckReader reader;
  for (std::string_view line : Split(xml, '\n')) {
    line = Trim(Truncated(line, kMaxReportLine));
    const size_t tag_end = line.find('>');
    if (!line.starts_with('<') || tag_end == std::string_view::npos) continue;
    const std::string_view rest = line.substr(tag_end + 1);
    reader.ReadElement(line.substr(1, tag_end - 1), DecodeEntities(rest.substr(0, rest.find('<'))));
  }
  return std::move(reader).Finish();
}

}  // namespace jankbox::replay
