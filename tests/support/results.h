#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "base/result.h"

namespace jankbox {

// The value of a result that the test needs to go on. An error fails the test with its message.
template <class T>
T Must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return std::move(result).Take();
}

// The error's message, for matching; empty on success.
template <class T>
std::string ErrorOf(const Result<T>& result) {
  return result ? std::string() : result.error().message;
}

}  // namespace jankbox
