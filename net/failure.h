// What to do about a failed delivery. Each failure is classified once, where it arises, and the class
// travels as the Error's errno.
#pragma once

#include <string>

#include "base/clock.h"
#include "base/result.h"

namespace jankbox::net {

enum class FailureClass {
  kRetry,    // The failure may be transient. This is the class of any error that has no other.
  kBlocked,  // No bundle will get through until a person acts.
  kRefused,  // The server will never take this bundle, but may take others.
};

Error Classified(FailureClass failure, std::string message);
FailureClass ClassOf(const Error& error);

// Classifies an HTTP status that the request did not expect.
FailureClass ClassOfStatus(int status);
// Limits a server's Retry-After, which may be negative or absurdly large, to between zero and an hour.
Nanos ClampRetryAfter(int64_t seconds);

}  // namespace jankbox::net
