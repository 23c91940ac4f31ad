#include "replay/checks/finding.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/json/json.h"
#include "base/text.h"

namespace jankbox::replay {
namespace {

bool ContainsAny(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(),
                     [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

// Returns false for code of the checker, the shim and the C and C++ libraries, including code inlined from
// their headers.
bool IsProgramFrame(const StackFrame& frame) {
  return !ContainsAny(frame.module,
                      {"/libc.so", "/libm.so", "/ld-linux", "/libstdc++", "/libasan", "/libtsan", "/libubsan",
                       "/libclang_rt", "/vgpreload_", "/libjankbox"}) &&
         !ContainsAny(frame.file, {"/include/c++/", "/libsanitizer/", "/compiler-rt/"}) &&
         !frame.file.starts_with("/usr/include/") && !frame.function.starts_with("__interceptor_") &&
         !frame.function.starts_with("__asan_") && !frame.function.starts_with("__tsan_");
}

const StackFrame* LocationFrame(const Finding& finding) {
  if (finding.stacks.empty()) return nullptr;
  const std::vector<StackFrame>& frames = finding.stacks.front().frames;
  for (const bool needs_line : {true, false}) {
    for (const StackFrame& frame : frames) {
      if (IsProgramFrame(frame) && (frame.line != 0 || !needs_line)) return &frame;
    }
  }
  return nullptr;
}

std::string FrameText(const StackFrame& frame) {
  const std::string location = frame.line != 0     ? Format("{}:{}", frame.file, frame.line)
                               : frame.offset != 0 ? Format("{}+{:#x}", frame.module, frame.offset)
                                                   : frame.module;
  return frame.function.empty() ? location : Format("{} at {}", frame.function, location);
}

JsonValue NumberOrNull(uint64_t number) { return number == 0 ? JsonValue::Null() : number; }

JsonValue StackJson(const FindingStack& stack) {
  std::vector<JsonValue> frames;
  frames.reserve(stack.frames.size());
  for (const StackFrame& frame : stack.frames) {
    frames.push_back(JsonValue::Object({{"function", TextOrNull(frame.function)},
                                        {"file", TextOrNull(frame.file)},
                                        {"line", NumberOrNull(frame.line)},
                                        {"module", TextOrNull(frame.module)},
                                        {"offset", NumberOrNull(frame.offset)}}));
  }
  return JsonValue::Object({{"title", TextOrNull(stack.title)}, {"frames", JsonValue::Array(frames)}});
}

JsonValue FindingJson(const Finding& finding) {
  std::vector<JsonValue> stacks;
  std::transform(finding.stacks.begin(), finding.stacks.end(), std::back_inserter(stacks), StackJson);
  return JsonValue::Object({{"checker", finding.checker},
                            {"kind", finding.kind},
                            {"message", finding.message},
                            {"function", TextOrNull(finding.function)},
                            {"file", TextOrNull(finding.file)},
                            {"line", NumberOrNull(finding.line)},
                            {"stacks", JsonValue::Array(stacks)}});
}

}  // namespace

void LocateFindings(std::vector<Finding>& findings) {
  std::set<std::tuple<std::string, std::string, uint32_t>> seen;
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    if (const StackFrame* location = LocationFrame(finding);
        location != nullptr && (location->line != 0 || finding.line == 0)) {
      finding.function = location->function;
      finding.file = location->file;
      finding.line = location->line;
    }
    if (finding.line == 0 || seen.emplace(finding.kind, finding.file, finding.line).second)
      kept.push_back(std::move(finding));
  }
  findings = std::move(kept);
}

std::string FindingText(const Finding& finding) {
  std::string heading = Format("{}: {}", finding.checker, finding.kind);
  if (!finding.function.empty()) heading += " in " + finding.function;
  if (finding.line != 0) heading += Format(" at {}:{}", finding.file, finding.line);
  std::string text = Format("{}\n  {}\n", Printable(heading), Printable(finding.message));
  for (const FindingStack& stack : finding.stacks) {
    if (!stack.title.empty()) text += Format("  {}\n", Printable(stack.title));
    for (const StackFrame& frame : stack.frames) text += Format("    {}\n", Printable(FrameText(frame)));
  }
  return text;
}

JsonValue FindingsJson(const std::vector<Finding>& findings) {
  std::vector<JsonValue> items;
  std::transform(findings.begin(), findings.end(), std::back_inserter(items), FindingJson);
  return JsonValue::Array(items);
}

}  // namespace jankbox::replay
