// The error that every reader returns for a bundle that breaks the format.
#pragma once

#include <utility>

#include "base/result.h"

namespace jankbox::bundle {

// The message gives the cause, and then the only fix that there is.
template <class... Args>
Error Damaged(fmt::format_string<Args...> cause, Args&&... args) {
  return Fail("damaged bundle: {}; export or copy it again", Format(cause, std::forward<Args>(args)...));
}

}  // namespace jankbox::bundle
