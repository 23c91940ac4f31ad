#include "replay/ship/staging.h"

#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"

namespace jankbox::ship {
namespace {

class Stager {
 public:
  Stager(PatchReader& patch, const WorkingCopies& copies, const Tree& replica, const Survey& survey, int work)
      : patch_(patch), copies_(copies), replica_(replica), survey_(survey), work_(work) {}

  Result<std::map<std::string, uint32_t>> Run() && {
    const auto& entries = patch_.manifest().entries;
    for (const auto& [path, entry] : entries) {
      if (!entry.makes_file() && entry.after.kind != Item::kLink) continue;
      const auto number = static_cast<uint32_t>(staged_.size());
      staged_.emplace(path, number);
      const Status made = entry.makes_file() ? MakeFile(path, entry) : MakeLink(path, entry);
      if (!made) return made.error().system_code != 0 ? made.error().In(Printable(path)) : made.error();
    }
    JB_TRY(patch_.Finish());
    // Modes are set last, since a result may be copied from another whose mode forbids reading.
    const bool sync_each = staged_.size() <= kMostSingleSyncs;
    for (const auto& [path, entry] : entries) {
      if (entry.makes_file()) JB_TRY(SetAttributes(path, entry, sync_each));
    }
    if (!sync_each && syncfs(work_) != 0) return FailErrno("cannot sync {}", Printable(replica_.path()));
    return std::move(staged_);
  }

 private:
  std::string NameOf(const std::string& path) const { return WorkFolder::NameOf(staged_.at(path)); }
  Result<Fd> OpenStaged(const std::string& path, int flags) const {
    return OpenFile(NameOf(path), flags | O_NOFOLLOW, 0600, work_);
  }

  Status MakeLink(const std::string& path, const Entry& entry) const {
    if (symlinkat(entry.after.content.c_str(), work_, NameOf(path).c_str()) == 0) return {};
    return FailErrno("cannot make a symbolic link");
  }

  Status MakeFile(const std::string& path, const Entry& entry) {
    const Fd file = JB_TRY(OpenStaged(path, O_WRONLY | O_CREAT | O_EXCL));
    JB_TRY(SetFileSize(file.get(), entry.after.size));
    const ByteSink sink = SparseSink(file.get(), 0);
    if (entry.source == Entry::kBase) return replica_.Read(entry.from, entry.after, sink);
    const Fd earlier = entry.source == Entry::kEarlier ? JB_TRY(OpenStaged(entry.from, O_RDONLY)) : Fd();
    const ByteSource source = earlier                          ? SourceOf(earlier.get(), 0, entry.after.size)
                              : entry.source == Entry::kReplay ? copies_.ResultOf(entry)
                                                               : patch_.NextResult(entry.after.size);
    if (JB_TRY(PourAndHash(source, sink)) == entry.after.content) return {};
    if (entry.source != Entry::kReplay) return DamagedPatch(Format("{} has the wrong SHA-256", Quoted(path)));
    return Fail(
        "the replay gave {} the wrong SHA-256; this machine's libraries may differ, so pack with --files",
        Quoted(path));
  }

  Status SetAttributes(const std::string& path, const Entry& entry, bool sync) const {
    const Fd file = JB_TRY(OpenStaged(path, O_RDONLY));
    // A file keeps its owner, or else its group, as far as we may give them.
    if (const struct stat& old = survey_.At(path).status; entry.before.kind == Item::kFile) {
      [[maybe_unused]] const bool kept =
          fchown(file.get(), old.st_uid, old.st_gid) == 0 || fchown(file.get(), geteuid(), old.st_gid) == 0;
    }
    timespec times[2] = {};
    times[0].tv_nsec = UTIME_OMIT;
    times[1].tv_sec = static_cast<time_t>(entry.modified_seconds);
    times[1].tv_nsec = static_cast<long>(entry.modified_nanos);
    if (fchmod(file.get(), survey_.ModeFor(path, entry)) != 0 || futimens(file.get(), times) != 0 ||
        (sync && fsync(file.get()) != 0)) {
      return FailErrno("cannot finish {}", Printable(path));
    }
    return {};
  }

  PatchReader& patch_;
  const WorkingCopies& copies_;
  const Tree& replica_;
  const Survey& survey_;
  int work_;
  std::map<std::string, uint32_t> staged_;
};

}  // namespace

// Makes a patch's files and links in the work folder, ready to be renamed into place, and returns the number
// of each by its path. On success each file has the SHA-256 that the manifest gives, and is on the disk.
Result<std::map<std::string, uint32_t>> StageResults(PatchReader& patch, const WorkingCopies& copies,
                                                     const Tree& replica, const Survey& survey,
                                                     const WorkFolder& work) {
  return Stager(patch, copies, replica, survey, work.fd()).Run();
}

}  // namespace jankbox::ship
