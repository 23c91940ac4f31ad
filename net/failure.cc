#include "net/failure.h"

#include <algorithm>

namespace jankbox::net {

Error Classified(FailureClass failure, std::string message) {
  const int code = failure == FailureClass::kRefused   ? ECANCELED
                   : failure == FailureClass::kBlocked ? EPERM
                                                       : EAGAIN;
  return {std::move(message), code};
}

FailureClass ClassOf(const Error& error) {
  switch (error.system_code) {
    case ECANCELED:
      return FailureClass::kRefused;
    case EPERM:
    case EACCES:
    case ENOTDIR:
    case ENOTSUP:
      return FailureClass::kBlocked;
    default:
      return FailureClass::kRetry;
  }
}

FailureClass ClassOfStatus(int status) {
  switch (status) {
    case 413:  // Too large.
    case 422:  // Not a bundle, or its id belongs to other content.
      return FailureClass::kRefused;
    case 408:
    case 409:  // The offset moved.
    case 410:  // The upload expired.
    case 423:  // Some tus servers lock an upload while a broken request lingers.
    case 425:
    case 429:
    case 460:  // Damaged on the way.
      return FailureClass::kRetry;
    default:
      // Any other status below 500 points to the set-up. Blaming the bundle would set every bundle aside.
      return status >= 500 ? FailureClass::kRetry : FailureClass::kBlocked;
  }
}

Nanos ClampRetryAfter(int64_t seconds) { return std::clamp<int64_t>(seconds, 0, kHour / kSecond) * kSecond; }

}  // namespace jankbox::net
