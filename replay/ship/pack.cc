#include "replay/ship/pack.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/log.h"
#include "base/private_file.h"
#include "base/random.h"
#include "base/text.h"
#include "replay/log/describe.h"
#include "replay/runner/executable.h"
#include "replay/runner/preload.h"
#include "replay/ship/apply.h"
#include "replay/ship/journal.h"
#include "replay/ship/patch_file.h"
#include "replay/ship/recorded_command.h"
#include "replay/ship/saved_base.h"

namespace jankbox::ship {
namespace {

// Once pack's command has run, ending pack would leave its replicas behind until the next pack. So while this
// object exists, the first SIGINT, SIGTERM or SIGHUP only sets a flag, which makes pack skip the trial
// replay. The same signal again ends the process. Signals that were ignored stay ignored. Only one object may
// exist at a time.
class ScopedSignalDeferral {
 public:
  ScopedSignalDeferral();
  ScopedSignalDeferral(const ScopedSignalDeferral&) = delete;
  ~ScopedSignalDeferral();

  static bool WasSignalled();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};

  std::array<struct sigaction, kSignals.size()> earlier_{};
};

std::atomic<bool> was_signalled{false};

void OnDeferredSignal(int number) {
  constexpr std::string_view kNotice =
      "jankbox: the command has run, so its patch is finished first; interrupt again to leave it to the next "
      "pack\n";
  was_signalled = true;
  // After the other signals there may be no reader, and writing to a closed pipe would end the process.
  if (number != SIGINT) return;
  const int saved_errno = errno;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kNotice.data(), kNotice.size());
  errno = saved_errno;
}

ScopedSignalDeferral::ScopedSignalDeferral() {
  was_signalled = false;
  struct sigaction action {};
  action.sa_handler = OnDeferredSignal;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (size_t at = 0; at < kSignals.size(); ++at) {
    sigaction(kSignals[at], nullptr, &earlier_[at]);
    if (earlier_[at].sa_handler != SIG_IGN) sigaction(kSignals[at], &action, nullptr);
  }
}

ScopedSignalDeferral::~ScopedSignalDeferral() {
  for (size_t at = 0; at < kSignals.size(); ++at) sigaction(kSignals[at], &earlier_[at], nullptr);
}

bool ScopedSignalDeferral::WasSignalled() { return was_signalled; }

// Where the patch goes. It is checked before the command runs, since the command cannot be run again.
class Destination {
 public:
  // "-" is stdout. If that is where the patch goes, descriptor 1 is a copy of stderr from here on, so that
  // nothing else can get into the patch.
  static Result<Destination> Prepare(const std::string& path);

  // A regular file appears whole or not at all.
  Status Deliver(const PatchFile& patch) const;

 private:
  std::string path_;
  Fd stream_;  // Not open if the destination is a regular file.
};

// A patch is private, because its log holds what the command read.
constexpr mode_t kPatchMode = 0600;

bool IsStandardOutput(int fd) {
  struct stat one {};
  struct stat other {};
  return fstat(fd, &one) == 0 && fstat(STDOUT_FILENO, &other) == 0 && one.st_dev == other.st_dev &&
         one.st_ino == other.st_ino;
}

Status SavePatch(const PatchFile& patch, const std::string& path) {
  DraftFile draft = JB_TRY(DraftFile::In(ParentFolder(path), kPatchMode));
  JB_TRY(CopyBytes(SourceOf(patch.file.get(), 0, patch.size),
                   [&](std::string_view bytes) { return draft.Append(bytes); }));
  return draft.Commit(path);
}

Status StreamPatch(const PatchFile& patch, int fd) {
  signal(SIGPIPE, SIG_IGN);
  const Status sent = CopyBytes(SourceOf(patch.file.get(), 0, patch.size),
                                [&](std::string_view bytes) { return WriteAll(fd, bytes); });
  return sent ? sent : SystemError(sent.error().system_code, "cannot send the patch");
}

Result<Destination> Destination::Prepare(const std::string& path) {
  Destination destination;
  destination.path_ = path;
  struct stat status {};
  if (path.empty() || path.ends_with('/')) return FailUsage("-o takes a file, or - for stdout");
  if (path == "-") {
    destination.stream_ = Fd(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!destination.stream_) return FailErrno("cannot write to stdout");
    // A shell makes the file of a redirection readable by all. Another user's file is left as it is.
    (void)MakePrivate(destination.stream_.get());
  } else if (lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    destination.stream_ = JB_TRY(CreatePrivateFile(path));
  } else {
    JB_TRY(MakeFolders(ParentFolder(path)));
    JB_TRY(DraftFile::In(ParentFolder(path)));
    return destination;
  }
  if (isatty(destination.stream_.get()) != 0)
    return FailUsage("a terminal would damage the patch; pipe it on, over ssh without -t, or give -o a file");
  if (IsStandardOutput(destination.stream_.get())) dup2(STDERR_FILENO, STDOUT_FILENO);
  return destination;
}

Status Destination::Deliver(const PatchFile& patch) const {
  return stream_ ? StreamPatch(patch, stream_.get()) : SavePatch(patch, path_);
}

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
  Packer(const PackOptions& options, Tree& tree, SavedBase& saved)
      : options_(options), tree_(tree), saved_(saved) {}

  Result<PackResult> Run(const Destination& destination) && {
    JB_TRY(MakeUnnamedFile());  // Checks that temporary files work, before the command has run.
    JB_TRY(options_.record.command.empty() ? TakeEarlierBase() : TakeBaseAndRunTheCommand());
    const Result<PatchFile> patch = MakePatch();
    if (!patch) return WithHowToPackAgain(patch.error());
    tree_.Unlock();  // Whoever reads the patch may be waiting for it.
    const Status delivered = destination.Deliver(*patch);
    const std::string spare = Format("{}/jankbox-{}.patch", TemporaryFolder(), RandomHex(8));
    if (!delivered && !SavePatch(*patch, spare)) return WithHowToPackAgain(delivered.error());
    JB_TRY(saved_.Finish());
    if (delivered) return std::move(packed_);
    return Fail("{}; the command has run, and its patch is kept as {}", delivered.error().message,
                Printable(spare));
  }

 private:
  static Error WithHowToPackAgain(const Error& error) {
    return Fail(
        "{}; the command has run, so mend that and run pack with no command, or copy the folder to its "
        "replicas and pack with --afresh",
        error.message);
  }

  Status TakeEarlierBase() {
    std::optional<SavedBase::Found> earlier = JB_TRY(saved_.ReadUnfinished());
    if (!earlier) earlier = JB_TRY(saved_.ReadFinished());
    if (!earlier)
      return FailUsage("there is no earlier pack of {} to repeat; give a command", Printable(tree_.path()));
    before_ = std::move(earlier->snapshot);
    return saved_.Save(before_);
  }

  Status TakeBaseAndRunTheCommand() {
    before_ = JB_TRY(TakeSnapshot(tree_));
    if (!options_.keep_stdout_clear) JB_TRY(CheckRedirection(STDOUT_FILENO, before_));
    JB_TRY(CheckRedirection(STDERR_FILENO, before_));
    const bool resumes = !options_.afresh && JB_TRY(ResumeUnfinishedPack());
    JB_TRY(saved_.Save(before_));
    // A log would start from the folder as it is now, which no replica has.
    Status ran = RunTheCommand(options_.only_files || resumes);
    if (!ran && HasNoChanges()) saved_.Discard();
    return ran;
  }

  bool HasNoChanges() const {
    const Result<Snapshot> now = TakeSnapshot(tree_, before_);
    return now && FindChanges(before_, *now).manifest.entries.empty();
  }

  // Returns whether an earlier pack has left changes that no patch holds. If so, its base becomes this one's.
  Result<bool> ResumeUnfinishedPack() {
    std::optional<SavedBase::Found> earlier = JB_TRY(saved_.ReadUnfinished());
    if (!earlier || FindChanges(earlier->snapshot, before_).manifest.entries.empty()) return false;
    if (!earlier->is_same_folder) {
      Log("an earlier pack did not finish, but this is a new folder, so the patch starts from it as it is "
          "now");
      return false;
    }
    Log("an earlier pack did not finish, so this patch holds its changes too, and is for replicas that lack "
        "them");
    before_ = std::move(earlier->snapshot);
    return true;
  }

  Status RunTheCommand(bool only_files) {
    const Fd output(options_.keep_stdout_clear ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)
                                               : -1);
    if (output) dup2(STDERR_FILENO, STDOUT_FILENO);
    sigset_t mask;
    sigprocmask(SIG_SETMASK, nullptr, &mask);
    const Result<std::string> shim = replay::FindShim(replay::ThisMachine());
    if (only_files || !shim) {
      packed_.ending = JB_TRY(replay::RunUnrecorded(options_.record.command));
      if (!only_files) packed_.why_not_replayed = "this jankbox has no replay shim";
    } else {
      recorded_.emplace(JB_TRY(RecordedCommand::Run(options_.record, tree_, before_)));
      packed_.ending = recorded_->ending();
    }
    signal_deferral_.emplace();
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
            ScopedSignalDeferral::WasSignalled() ? "pack was interrupted" : smaller.error().message;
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
    const auto keep_going = [] { return !ScopedSignalDeferral::WasSignalled(); };
    for (bool was_tried = false;; was_tried = true) {
      if (!TakesContentFrom(operation, Entry::kReplay))
        return Fail(
            "the results were written by calls whose data the log does not hold, such as copy_file_range");
      PatchFile by_log = *JB_TRY(Write(operation));
      if (std::optional<PatchFile> by_files = JB_TRY(Write(files_, by_log.size))) return std::move(*by_files);
      if (was_tried || JB_TRY(recorded_->TrialReplay(operation, keep_going)) == 0) {
        JB_TRY(PatchReader::Open(by_log));
        return by_log;
      }
    }
  }

  Result<std::optional<PatchFile>> Write(const Manifest& manifest, uint64_t max_bytes = UINT64_MAX) const {
    const auto read_result = [&](const std::string& path, const Item& result, const ByteSink& sink) {
      return tree_.Read(path, result, sink);
    };
    return WritePatch(manifest, manifest.operation ? recorded_->log()->bytes() : "", read_result, max_bytes);
  }

  const PackOptions& options_;
  Tree& tree_;
  SavedBase& saved_;
  Snapshot before_;
  Snapshot after_;
  Manifest files_;
  std::optional<RecordedCommand> recorded_;
  std::optional<ScopedSignalDeferral> signal_deferral_;
  PackResult packed_;
};

}  // namespace

Result<PackResult> Pack(const PackOptions& options) {
  Tree tree = JB_TRY(Tree::Lock(options.folder));
  const Destination destination = JB_TRY(Destination::Prepare(options.patch_path));
  JB_TRY(Recover(tree));  // The folder may itself be a replica.
  SavedBase saved = JB_TRY(SavedBase::Open(options.state_dir, tree));
  return Packer(options, tree, saved).Run(destination);
}

std::vector<std::string> PackResult::Warnings() const {
  std::vector<std::string> lines;
  if (!why_not_replayed.empty())
    lines.push_back("shipping the files, since the command cannot be replayed: " + why_not_replayed);
  for (std::string& line : OmissionLines(left_out)) lines.push_back(std::move(line));
  if (bytes_to_write > kDefaultMaxSize)
    lines.push_back(
        Format("the patch writes {}, so apply needs a --max-size above that", FormatSize(bytes_to_write)));
  if (ending && (ending->kind != events::ReplayEnding::kExit || ending->value != 0)) {
    lines.push_back(Format("the command ended with {}; the patch holds what it had changed",
                           replay::DescribeEnding(*ending)));
  }
  return lines;
}

std::string PackResult::Json() const {
  JsonValue::Members members = summary.Json();
  members.emplace_back("why_not_replayed", why_not_replayed);
  members.emplace_back("ending", TextOrNull(ending ? replay::DescribeEnding(*ending) : ""));
  members.emplace_back("left_out", OmissionsJson(left_out));
  return JsonValue::Object(members).Line();
}

}  // namespace jankbox::ship
