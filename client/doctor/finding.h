// The result of one of `jankbox doctor`'s checks. No check changes anything.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"

namespace jankbox::client {

struct Finding {
  enum class Level : uint8_t {
    kOk,
    kNote,     // Worth knowing, or not checked. The device works as it is set up to.
    kProblem,  // Its text names the cause, and after a semicolon the fix.
  };

  static Finding Ok(std::string check, std::string text) {
    return {std::move(check), Level::kOk, std::move(text)};
  }
  static Finding Note(std::string check, std::string text) {
    return {std::move(check), Level::kNote, std::move(text)};
  }
  static Finding Problem(std::string check, std::string text) {
    return {std::move(check), Level::kProblem, std::move(text)};
  }

  std::string check;
  Level level{};
  std::string text;
};
using Findings = std::vector<Finding>;

std::string FindingsAsText(const Findings& findings);
std::string FindingsAsJson(const Findings& findings);
// Fails if any is a problem.
Status Conclude(const Findings& findings);

}  // namespace jankbox::client
