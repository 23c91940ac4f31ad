#include "replay/ship/apply.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>

#include "base/files.h"
#include "base/text.h"
#include "replay/ship/patch_file.h"
#include "replay/ship/replica_state.h"
#include "replay/ship/rerun.h"

namespace jankbox::ship {
namespace {

// Makes a patch's files and links in the work folder, ready to be renamed into place.
class Stager {
 public:
  Stager(PatchReader& patch, const WorkingCopies& copies, const Tree& replica, const ReplicaState& state,
         int work, std::vector<Omission>& left_out)
      : patch_(patch), copies_(copies), replica_(replica), state_(state), work_(work), left_out_(left_out) {}

  // Returns the number of each result by its path. On success each file has the SHA-256 that the manifest
  // gives, and is on the disk.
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
    const bool sync_each = staged_.size() <= kMaxSingleSyncs;
    for (const auto& [path, entry] : entries) {
      if (entry.makes_file()) JB_TRY(FinishFile(path, entry, sync_each));
      if (ReplicaState::SetsFolderMetadata(entry)) JB_TRY(TryFolderMetadata(path));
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
    if (JB_TRY(CopyAndHash(source, sink)) == entry.after.content) return {};
    if (entry.source != Entry::kReplay) return DamagedPatch(Format("{} has the wrong SHA-256", Quoted(path)));
    return Fail(
        "the replay gave {} the wrong SHA-256; this machine's libraries may differ, so run pack again with "
        "no command, which ships the files",
        Quoted(path));
  }

  Status SetMetadata(const std::string& path, int fd) {
    std::vector<std::string> warnings;
    const auto written = WriteMetadata(fd, state_.MetadataFor(path, warnings));
    if (!written) return written.error().In(Printable(path));
    warnings.insert(warnings.end(), written->begin(), written->end());
    for (std::string& warning : warnings) left_out_.push_back({path, std::move(warning)});
    return {};
  }

  // A folder is changed in place, by the journal. So what the kernel would refuse is found on a spare one
  // first.
  Status TryFolderMetadata(const std::string& path) {
    constexpr const char* kName = "trial";
    if (mkdirat(work_, kName, S_IRWXU) != 0) return FailErrno("cannot make {}", Printable(path));
    JB_TRY(SetMetadata(path, JB_TRY(OpenFile(kName, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0, work_)).get()));
    unlinkat(work_, kName, AT_REMOVEDIR);
    return {};
  }

  Status FinishFile(const std::string& path, const Entry& entry, bool sync) {
    const Fd file = JB_TRY(OpenStaged(path, O_RDONLY));
    JB_TRY(SetMetadata(path, file.get()));
    timespec times[2] = {};
    times[0].tv_nsec = UTIME_OMIT;
    times[1].tv_sec = static_cast<time_t>(entry.modified_seconds);
    times[1].tv_nsec = static_cast<long>(entry.modified_nanos);
    if (futimens(file.get(), times) != 0 || (sync && fsync(file.get()) != 0)) {
      return FailErrno("cannot finish {}", Printable(path));
    }
    return {};
  }

  PatchReader& patch_;
  const WorkingCopies& copies_;
  const Tree& replica_;
  const ReplicaState& state_;
  int work_;
  std::vector<Omission>& left_out_;
  std::map<std::string, uint32_t> staged_;
};

Result<Tree> OpenReplica(const std::string& path) {
  Tree replica = JB_TRY(Tree::Lock(path));
  JB_TRY(Recover(replica));
  return replica;
}

bool NeedsBase(const Manifest& manifest) {
  return std::any_of(manifest.entries.begin(), manifest.entries.end(), [&](const auto& listed) {
    const std::string folder = FolderOf(listed.first);
    return listed.second.before.exists() || (!folder.empty() && manifest.Find(folder) == nullptr);
  });
}

Status CheckRoom(const Manifest& manifest, const Tree& replica) {
  const uint64_t free_bytes = JB_TRY(FreeBytes(replica.fd()));
  if (manifest.BytesToWrite() <= free_bytes) return {};
  return Fail("the patch needs {} in {}, which has {} free", FormatSize(manifest.BytesToWrite()),
              Printable(replica.path()), FormatSize(free_bytes));
}

// Checks the executable's hash, and returns the value for RerunOptions::executable.
Result<std::string> CheckExecutable(const Operation& operation, const replay::Log& log, const Tree& replica) {
  const bool inside = !operation.executable_inside.empty();
  const std::string path =
      inside ? AbsolutePath(operation.executable_inside, replica.path()) : log.program().path;
  constexpr const char* kFix =
      "install the one that pack ran, name a build of it with --exe, or run pack again with no command, "
      "which ships the files";
  const Result<std::string> hash = HashExecutable(path);
  if (!hash) return Fail("{}; {}", hash.error().message, kFix);
  if (*hash != operation.executable_sha256) {
    return Fail("{} is a different executable: the patch needs the SHA-256 {}; {}", Printable(path),
                Hex(operation.executable_sha256), kFix);
  }
  return inside ? path : "";
}

Result<WorkingCopies> RerunOnCopies(const PatchReader& patch, const Tree& replica, RerunOptions options) {
  const Manifest& manifest = patch.manifest();
  if (options.executable.empty())
    options.executable = JB_TRY(CheckExecutable(*manifest.operation, *patch.log(), replica));
  const auto read_seed = [&](size_t index, const ByteSink& sink) {
    const std::string& path = manifest.operation->copies[index].seed;
    return replica.Read(path, manifest.Find(path)->before, sink);
  };
  return WorkingCopies::Rerun(manifest, *patch.log(), read_seed, JB_TRY(MakeUnnamedFile(replica.path())),
                              options);
}

}  // namespace

Result<ApplyResult> Apply(const ApplyOptions& options) {
  // An interrupted apply is finished first, even if this patch turns out to be invalid. The lock is then
  // released, so that it is not held while waiting for a pipe.
  const bool exists = access(options.replica.c_str(), F_OK) == 0;
  if (exists) JB_TRY(OpenReplica(options.replica));

  const PatchFile file =
      JB_TRY(ReceivePatch(options.patch_path, options.max_size + kMaxManifestBytes + kMaxLogBytes));
  PatchReader patch = JB_TRY(PatchReader::Open(file));
  const Manifest& manifest = patch.manifest();
  if (manifest.BytesToWrite() > options.max_size) {
    return Fail("the patch would write {}, and the limit is {}; if you trust it, raise --max-size",
                FormatSize(manifest.BytesToWrite()), FormatSize(options.max_size));
  }
  // The patch does not give the mode of the original's top, which may be all that protects its files.
  if (!exists && !NeedsBase(manifest)) JB_TRY(MakeFolders(options.replica, S_IRWXU));
  const Tree replica = JB_TRY(OpenReplica(options.replica));

  ApplyResult applied{Summary::Of(manifest, file.size)};
  if (manifest.entries.empty()) return applied;
  const ReplicaState state = JB_TRY(ReplicaState::Read(replica, manifest));
  if (const Status base = state.CheckBase(); !base) {
    applied.already = state.IsApplied();
    return applied.already ? Result<ApplyResult>(applied) : base.error();
  }
  JB_TRY(state.CheckAccess());
  JB_TRY(CheckRoom(manifest, replica));

  const WorkingCopies copies =
      manifest.operation ? JB_TRY(RerunOnCopies(patch, replica, options.rerun)) : WorkingCopies();
  WorkFolder work = JB_TRY(WorkFolder::Make(replica));
  const auto staged = JB_TRY(Stager(patch, copies, replica, state, work.fd(), applied.left_out).Run());
  JB_TRY(state.CheckAgain());
  JB_TRY(work.Commit(state.Plan(staged)));
  return applied;
}

std::string ApplyResult::Text() const {
  return already ? "the replica has this patch already\n" : Format("applied: {}\n", summary.Text());
}

std::string ApplyResult::Json() const {
  JsonValue::Members members = summary.Json();
  members.emplace_back("already_applied", already);
  members.emplace_back("left_out", OmissionsJson(left_out));
  return JsonValue::Object(members).Line();
}

}  // namespace jankbox::ship
