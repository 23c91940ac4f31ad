// Applies a patch, which changes a replica as the patch's command changed the original folder. A patch may be
// hostile. Unless the error says otherwise, a failure leaves the replica as it was.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "replay/ship/manifest.h"
#include "replay/ship/rerun.h"

namespace jankbox::ship {

inline constexpr uint64_t kDefaultMaxSize = 4 * kGiB;

struct ApplyOptions {
  std::string patch_path;  // "-" for stdin.
  std::string replica;
  uint64_t max_size = kDefaultMaxSize;  // The limit on all that the patch writes.
  RerunOptions rerun;                   // An executable given here is not checked against the patch.
};

struct ApplyResult {
  Summary summary;
  bool already = false;  // The replica had every result, and was left alone.
  std::vector<Omission> left_out;

  std::string Text() const;
  std::string Json() const;
};

Result<ApplyResult> Apply(const ApplyOptions& options);

}  // namespace jankbox::ship
