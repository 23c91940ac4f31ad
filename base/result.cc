#include "base/result.h"

#include <system_error>

namespace jankbox {

Error Error::In(std::string_view context) const {
  return {std::string(context) + ": " + message, system_code, usage};
}

Error SystemError(int code, std::string_view action) {
  return {std::string(action) + ": " + std::generic_category().message(code), code};
}

}  // namespace jankbox
