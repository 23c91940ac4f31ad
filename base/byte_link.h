// A connection that carries bytes both ways, such as TLS after an HTTP upgrade. No call blocks, and one
// thread uses it at a time.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"

namespace jankbox {

class ByteLink {
 public:
  virtual ~ByteLink() = default;

  // The descriptor to poll. The link may buffer bytes that poll does not report, so call Read until it
  // returns false.
  virtual int fd() const = 0;
  // Appends some of the bytes that have arrived, and returns false if there are none. Fails once the
  // connection has ended.
  virtual Result<bool> Read(std::string& input) = 0;
  // Sends from the front of `output` and removes the sent bytes from it. The next call must pass the
  // remaining bytes at the same address.
  virtual Status Write(std::string_view& output) = 0;
};

}  // namespace jankbox
