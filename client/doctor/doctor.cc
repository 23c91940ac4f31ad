#include "client/doctor/doctor.h"

#include "base/json/json.h"
#include "base/text.h"

namespace jankbox::client {
namespace {

std::string NameOf(Finding::Level level) {
  constexpr const char* kNames[] = {"ok", "note", "problem"};
  return kNames[static_cast<size_t>(level)];
}

}  // namespace

std::string FindingsAsText(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    const bool is_problem = finding.level == Finding::Level::kProblem;
    text += Format("{:<9}{:<13}{}\n", is_problem ? "PROBLEM" : NameOf(finding.level), finding.check,
                   Printable(finding.text));
  }
  return text;
}

std::string FindingsAsJson(const Findings& findings) {
  std::vector<JsonValue> checks;
  for (const Finding& finding : findings) {
    checks.push_back(JsonValue::Object(
        {{"check", finding.check}, {"result", NameOf(finding.level)}, {"text", finding.text}}));
  }
  const bool ok = static_cast<bool>(FailIfAnyProblem(findings));
  return JsonValue::Object({{"ok", ok}, {"checks", JsonValue::Array(checks)}}).Line();
}

Status FailIfAnyProblem(const Findings& findings) {
  std::vector<std::string> failed;
  for (const Finding& finding : findings) {
    if (finding.level == Finding::Level::kProblem) failed.push_back(finding.check);
  }
  return failed.empty() ? Status() : Fail("these need fixing: {}", Join(failed, ", "));
}

}  // namespace jankbox::client
