// Replays a patch's command in the sandbox. The command sees neither the original folder nor the replica,
// only one file that holds its working copies. Pack uses this to test a patch, and apply to make the results.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "replay/log/log.h"
#include "replay/ship/content.h"
#include "replay/ship/manifest.h"

namespace jankbox::ship {

struct RerunOptions {
  std::string executable;  // Empty for the one that the log names.
  Nanos time_limit = kHour;
  uint64_t memory_limit = 4 * kGiB;
  std::function<bool()> keep_going;  // If set, it is asked a few times a second.
};

class WorkingCopies {
 public:
  // Gives the sink the base file that the working copy with this index starts as.
  using SeedReader = std::function<Status(size_t index, const ByteSink& sink)>;

  // `contents` is an empty file, and the manifest has an operation. Fails unless the replay is faithful.
  static Result<WorkingCopies> Rerun(const Manifest& manifest, const replay::Log& log,
                                     const SeedReader& read_seed, Fd contents, const RerunOptions& options);

  // Returns the content, not yet checked, of an entry whose source is the replay.
  ByteSource ResultOf(const Entry& entry) const {
    return SourceOf(contents_.get(), starts_[entry.copy], entry.after.size);
  }

 private:
  Fd contents_;
  std::vector<uint64_t> starts_;
};

// Fails unless `path` is a regular file.
Result<std::string> HashExecutable(const std::string& path);

}  // namespace jankbox::ship
