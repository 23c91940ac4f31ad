#include "replay/ship/rerun.h"

#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "base/memory_file.h"
#include "base/text.h"
#include "replay/log/tracked_files.h"
#include "replay/runner/replay.h"

namespace jankbox::ship {

Result<WorkingCopies> WorkingCopies::Rerun(const Manifest& manifest, const replay::Log& log,
                                           const SeedReader& read_seed, Fd contents,
                                           const RerunOptions& options) {
  const Fd table_file = JB_TRY(MakeFixedMemoryFile("jankbox-file-table", sizeof(replay::FileTable)));
  const Mapping mapping = JB_TRY(Mapping::ReadWrite(table_file.get(), sizeof(replay::FileTable)));
  auto& table = *reinterpret_cast<replay::FileTable*>(mapping.data());
  WorkingCopies copies;
  uint64_t size = 0;
  for (const WorkingCopy& copy : manifest.operation->copies) {
    const size_t index = copies.starts_.size();
    replay::TrackedFile& file = table.files[index];
    file.start = copies.starts_.emplace_back(size);
    file.capacity = copy.capacity;
    size += copy.capacity;
    if (copy.seed.empty()) continue;
    file.size = manifest.Find(copy.seed)->before.size;
    JB_TRY(read_seed(index, SparseSink(contents.get(), file.start)));
  }
  table.count = copies.starts_.size();
  JB_TRY(SetFileSize(contents.get(), size));

  // A program may compute for as long as it likes between two calls.
  replay::ReplayOptions replay{.executable = options.executable, .trust_log = true, .stall_timeout = kNever};
  replay::SandboxLimits& limits = replay.sandbox.limits;
  limits.time = options.time_limit;
  limits.memory_bytes = options.memory_limit;
  limits.output_bytes = UINT64_MAX;  // The output is discarded.
  limits.file_bytes = std::max(size, limits.tmp_bytes);
  replay.sandbox.keep_going = options.keep_going;
  replay.sandbox.descriptors = {{table_file.get(), replay::kFileTableFd},
                                {contents.get(), replay::kFileContentsFd}};
  const replay::ReplayOutcome outcome = JB_TRY(replay::Replay(log, replay));
  if (!outcome.faithful()) return Error{outcome.divergence};
  copies.contents_ = std::move(contents);
  return copies;
}

Result<std::string> HashExecutable(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return FailErrno("cannot find the executable {}", Printable(path));
  // A hostile patch could name a device, or /proc/kcore.
  if (!S_ISREG(status.st_mode) || static_cast<uint64_t>(status.st_size) > 16 * kGiB)
    return Fail("{} is not an executable", Printable(path));
  const Fd file(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!file) return FailErrno("cannot read the executable {}", Printable(path));
  return CopyAndHash(SourceOf(file.get(), 0, status.st_size));
}

}  // namespace jankbox::ship
