// Lets the importer look at the start of its input before reading it, even from a pipe.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "base/units.h"
#include "bundle/read/byte_source.h"

namespace jankbox::importer {

class PeekedSource {
 public:
  static constexpr size_t kHeadBytes = 64 * kKiB;

  explicit PeekedSource(bundle::ByteSource source);

  // At least kHeadBytes, unless the bytes end or fail before that.
  std::string_view head() const { return head_; }
  // Why the head is short, if it failed. From() gives the same error, after the head.
  const Status& status() const { return status_; }

  // All the bytes from `offset`, which lies within the head.
  bundle::ByteSource From(size_t offset = 0) &&;

 private:
  bundle::ByteSource rest_;
  std::string head_;
  Status status_;
  bool ended_ = false;
};

}  // namespace jankbox::importer
