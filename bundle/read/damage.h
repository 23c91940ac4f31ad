#pragma once

#include <utility>

#include "base/result.h"

namespace jankbox::bundle {

// The error for bytes that break the format: the cause, and then the one fix that there is.
template <class... Args>
Error Damaged(fmt::format_string<Args...> cause, Args&&... args) {
  return Fail("damaged bundle: {}; export or copy it again", Format(cause, std::forward<Args>(args)...));
}

}  // namespace jankbox::bundle
