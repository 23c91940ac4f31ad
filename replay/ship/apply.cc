#include "replay/ship/apply.h"

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "replay/ship/patch_reader.h"
#include "replay/ship/staging.h"

namespace jankbox::ship {
namespace {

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
      "install the one that pack ran, name a build of it with --exe, or pack with --files";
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

Result<Applied> Apply(const ApplyOptions& options) {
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
  if (!exists && !NeedsBase(manifest)) JB_TRY(MakeFolders(options.replica));
  const Tree replica = JB_TRY(OpenReplica(options.replica));

  Applied applied{Summary::Of(manifest, file.size)};
  if (manifest.entries.empty()) return applied;
  const Survey survey = JB_TRY(Survey::Take(replica, manifest));
  if (const Status base = survey.CheckBase(); !base) {
    applied.already = survey.IsApplied();
    return applied.already ? Result<Applied>(applied) : base.error();
  }
  JB_TRY(survey.CheckAccess());
  JB_TRY(CheckRoom(manifest, replica));

  const WorkingCopies copies =
      manifest.operation ? JB_TRY(RerunOnCopies(patch, replica, options.rerun)) : WorkingCopies();
  WorkFolder work = JB_TRY(WorkFolder::Make(replica));
  const auto staged = JB_TRY(StageResults(patch, copies, replica, survey, work));
  JB_TRY(survey.CheckAgain());
  JB_TRY(work.Commit(survey.Plan(staged)));
  return applied;
}

std::string Applied::Text() const {
  return already ? "the replica has this patch already\n" : Format("applied: {}\n", summary.Text());
}

std::string Applied::Json() const {
  JsonValue::Members members = summary.Json();
  members.emplace_back("already_applied", already);
  return JsonValue::Object(members).Line();
}

}  // namespace jankbox::ship
