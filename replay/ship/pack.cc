#include "replay/ship/pack.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "replay/log/describe.h"
#include "replay/runner/executable.h"
#include "replay/runner/preload.h"
#include "replay/ship/apply.h"
#include "replay/ship/destination.h"
#include "replay/ship/journal.h"
#include "replay/ship/patch_reader.h"
#include "replay/ship/recorded_command.h"
#include "replay/ship/reprieve.h"

namespace jankbox::ship {
namespace {

constexpr size_t kMostOmissionsShown = 10;

bool TakesContentFrom(const Manifest& manifest, Entry::Source source) {
  return std::any_of(manifest.entries.begin(), manifest.entries.end(), [&](const auto& listed) {
    return listed.second.source == source && listed.second.after.size > 0;
  });
}

// A shell creates or empties the file of a redirection before pack starts. The patch would then need that
// empty file as its base, and no replica has it.
Status CheckRedirection(int fd, const Snapshot& before) {
  struct stat status {};
  if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > 0) return {};
  for (const auto& [path, node] : before.nodes) {
    if (node.id() != replay::FileId{status.st_dev, status.st_ino}) continue;
    return Fail(
        "the command was not run: its output goes to {} in the folder, which the shell made or emptied "
        "before pack could look; put that back as the replicas have it, and redirect inside the command: "
        "sh -c 'COMMAND > FILE'",
        Quoted(path));
  }
  return {};
}

class Packer {
 public:
  Packer(const PackOptions& options, Tree& tree) : options_(options), tree_(tree) {}

  Result<Packed> Run(const Destination& destination) && {
    JB_TRY(MakeUnnamedFile());  // Checks that temporary files work, before the command has run.
    before_ = JB_TRY(TakeSnapshot(tree_));
    if (!options_.keep_stdout_clear) JB_TRY(CheckRedirection(STDOUT_FILENO, before_));
    JB_TRY(CheckRedirection(STDERR_FILENO, before_));
    JB_TRY(RunTheCommand());
    const Result<PatchFile> patch = MakePatch();
    if (!patch) {
      return Fail("{}; the command has run, so copy the folder to its replicas afresh",
                  patch.error().message);
    }
    tree_.Unlock();  // Whoever reads the patch may be waiting for it.
    JB_TRY(destination.Deliver(*patch));
    return std::move(packed_);
  }

 private:
  Status RunTheCommand() {
    const Fd output(options_.keep_stdout_clear ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                               : -1);
    if (output) dup2(STDERR_FILENO, STDOUT_FILENO);
    sigset_t mask;
    sigprocmask(SIG_SETMASK, nullptr, &mask);
    const Result<std::string> shim = replay::FindShim(replay::ThisMachine());
    if (options_.only_files || !shim) {
      packed_.ending = JB_TRY(replay::RunUnrecorded(options_.record.command));
      if (!options_.only_files) packed_.why_not_replayed = "this jankbox has no replay shim";
    } else {
      recorded_.emplace(JB_TRY(RecordedCommand::Run(options_.record, tree_, before_)));
      packed_.ending = recorded_->ending();
    }
    reprieve_.emplace();
    // Unblocks the signals that the recorder blocked in order to forward them.
    sigprocmask(SIG_SETMASK, &mask, nullptr);
    if (output) dup2(output.get(), STDOUT_FILENO);
    return {};
  }

  Result<PatchFile> MakePatch() {
    // The command may have put another folder in this one's place.
    JB_TRY(tree_.Reopen());
    after_ = JB_TRY(TakeSnapshot(tree_, before_));
    Changes changes = FindChanges(before_, after_);
    packed_.left_out = std::move(changes.left_out);
    files_ = std::move(changes.manifest);
    if (files_.entries.size() > kMaxEntries)
      return Fail("a patch cannot change more than {} paths", kMaxEntries);

    std::optional<PatchFile> patch;
    if (!TakesContentFrom(files_, Entry::kPatch)) {
      packed_.why_not_replayed.clear();
    } else if (recorded_) {
      Result<PatchFile> smaller = SmallerPatch();
      if (smaller) patch = std::move(*smaller);
      if (!smaller)
        packed_.why_not_replayed =
            Reprieve::WasSignalled() ? "pack was interrupted" : smaller.error().message;
    }
    if (!patch) patch = JB_TRY(Write(files_));
    const PatchReader reader = JB_TRY(PatchReader::Open(*patch));
    packed_.summary = Summary::Of(reader.manifest(), patch->size);
    packed_.bytes_to_write = reader.manifest().BytesToWrite();
    return std::move(*patch);
  }

  // Fails if the log cannot be shipped. The trial replay costs as much as the run, so it happens only once
  // the log has proved smaller.
  Result<PatchFile> SmallerPatch() const {
    if (!recorded_->log()) return recorded_->log().error();
    Manifest operation = JB_TRY(recorded_->AddOperation(files_, after_));
    for (bool rehearsed = false;; rehearsed = true) {
      if (!TakesContentFrom(operation, Entry::kReplay))
        return Fail(
            "the results were written by calls whose data the log does not hold, such as copy_file_range");
      PatchFile by_log = *JB_TRY(Write(operation));
      if (std::optional<PatchFile> by_files = JB_TRY(Write(files_, by_log.size))) return std::move(*by_files);
      if (rehearsed || JB_TRY(recorded_->Rehearse(operation)) == 0) {
        JB_TRY(PatchReader::Open(by_log));
        return by_log;
      }
    }
  }

  Result<std::optional<PatchFile>> Write(const Manifest& manifest, uint64_t most_bytes = UINT64_MAX) const {
    const auto read_result = [&](const std::string& path, const Item& result, const ByteSink& sink) {
      return tree_.Read(path, result, sink);
    };
    return WritePatch(manifest, manifest.operation ? recorded_->log()->bytes() : "", read_result, most_bytes);
  }

  const PackOptions& options_;
  Tree& tree_;
  Snapshot before_;
  Snapshot after_;
  Manifest files_;
  std::optional<RecordedCommand> recorded_;
  std::optional<Reprieve> reprieve_;
  Packed packed_;
};

}  // namespace

Result<Packed> Pack(const PackOptions& options) {
  Tree tree = JB_TRY(Tree::Lock(options.folder));
  const Destination destination = JB_TRY(Destination::Prepare(options.patch_path));
  JB_TRY(Recover(tree));  // The folder may itself be a replica.
  return Packer(options, tree).Run(destination);
}

std::vector<std::string> Packed::Warnings() const {
  std::vector<std::string> lines;
  if (!why_not_replayed.empty())
    lines.push_back("shipping the files, since the command cannot be replayed: " + why_not_replayed);
  for (size_t at = 0; at < std::min(left_out.size(), kMostOmissionsShown); ++at)
    lines.push_back(
        Format("{} cannot be shipped as it is: {}", Quoted(left_out[at].path), left_out[at].reason));
  if (left_out.size() > kMostOmissionsShown)
    lines.push_back(Format("nor can {} more; --json lists them", left_out.size() - kMostOmissionsShown));
  if (bytes_to_write > kDefaultMaxSize)
    lines.push_back(
        Format("the patch writes {}, so apply needs a --max-size above that", FormatSize(bytes_to_write)));
  if (ending.kind != events::ReplayEnding::kExit || ending.value != 0) {
    lines.push_back(Format("the command ended with {}; the patch holds what it had changed",
                           replay::DescribeEnding(ending)));
  }
  return lines;
}

std::string Packed::Json() const {
  std::vector<JsonValue> omissions;
  omissions.reserve(left_out.size());
  for (const Omission& omission : left_out)
    omissions.push_back(JsonValue::Object({{"path", omission.path}, {"reason", omission.reason}}));
  JsonValue::Members members = summary.Json();
  members.emplace_back("why_not_replayed", why_not_replayed);
  members.emplace_back("ending", replay::DescribeEnding(ending));
  members.emplace_back("left_out", JsonValue::Array(omissions));
  return JsonValue::Object(members).Line();
}

}  // namespace jankbox::ship
