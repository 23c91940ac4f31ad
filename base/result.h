// The project's one way to fail. An Error's message is a single line for a person: it names the thing,
// the cause and, where there is one, the fix. Exceptions from libraries are caught where they arise.
#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/format.h"

namespace jankbox {

struct Error {
  std::string message;
  int system_code = 0;  // The errno behind it, if any.
  bool usage = false;   // The command line was wrong: exit with 2, not 1.

  // The same error as "CONTEXT: message".
  Error In(std::string_view context) const;
};

template <class... Args>
Error Fail(fmt::format_string<Args...> format, Args&&... args) {
  return {Format(format, std::forward<Args>(args)...)};
}

template <class... Args>
Error FailUsage(fmt::format_string<Args...> format, Args&&... args) {
  return {Format(format, std::forward<Args>(args)...), 0, true};
}

Error SystemError(int code, std::string_view action);

// "ACTION: strerror(errno)".
template <class... Args>
Error FailErrno(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  return SystemError(code, Format(format, std::forward<Args>(args)...));
}

template <class T>
class [[nodiscard]] Result {
 public:
  template <class U = T>
  requires std::is_convertible_v<U&&, T> Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return value_.has_value(); }
  const Error& error() const { return error_; }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return &*value_; }
  const T* operator->() const { return &*value_; }
  T Take() && { return std::move(*value_); }

 private:
  std::optional<T> value_;
  Error error_;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  Result() = default;
  Result(Error error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_.has_value(); }
  const Error& error() const { return *error_; }
  void Take() && {}

 private:
  std::optional<Error> error_;
};

using Status = Result<void>;  // `return {};` is success.

}  // namespace jankbox

// The value of a Result, or else returns its error from the enclosing function.
#define JB_TRY(...)                                   \
  ({                                                  \
    auto jb_try_result = (__VA_ARGS__);               \
    if (!jb_try_result) return jb_try_result.error(); \
    std::move(jb_try_result).Take();                  \
  })
