// Removes the user name that an Android build fingerprint can hold.
#pragma once

#include <algorithm>
#include <cctype>
#include <string>
#include <string_view>

namespace jankbox::events {

// Returns ro.build.fingerprint without its user name. A build from someone's own machine is numbered
// "eng.USER.DATE.TIME" or "eng.USER".
inline std::string WithoutBuilder(std::string fingerprint) {
  constexpr std::string_view kMark = "/eng.";
  const size_t mark = fingerprint.find(kMark);
  if (mark == std::string::npos) return fingerprint;
  const size_t dot = mark + kMark.size() - 1;
  size_t end = dot;
  const std::string_view number = std::string_view(fingerprint).substr(dot, fingerprint.find(':', dot) - dot);
  const bool has_no_name = number.size() == std::string_view(".YYYYMMDD.HHMMSS").size() &&
                           number.find_first_not_of(".0123456789") == std::string_view::npos;
  if (has_no_name) return fingerprint;
  do {
    end = std::min(fingerprint.find_first_of(".:", end + 1), fingerprint.size());
  } while (fingerprint[end] == '.' && isdigit(static_cast<unsigned char>(fingerprint[end + 1])) == 0);
  return fingerprint.erase(dot, end - dot);
}

}  // namespace jankbox::events
