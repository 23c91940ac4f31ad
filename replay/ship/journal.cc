#include "replay/ship/journal.h"

#include <algorithm>
#include <cstdio>
#include <set>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace jankbox::ship {
namespace {

constexpr char kJournalName[] = "journal";
constexpr char kJournalDraftName[] = "journal.draft";
constexpr int kOpenFolderFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;

int ChangeFolderMode(int parent, const char* name, uint32_t mode) {
  if (const Fd folder(openat(parent, name, kOpenFolderFlags)); folder) return fchmod(folder.get(), mode);
  return errno == EACCES ? fchmodat(parent, name, mode, 0) : -1;
}

// Any warnings were given when the same metadata was tried in the work folder.
Status SetFolderMetadata(int parent, const char* name, const Step& step) {
  const Fd folder(openat(parent, name, kOpenFolderFlags));
  if (!folder) return FailErrno("cannot change {}", Printable(step.path));
  const auto written = WriteMetadata(folder.get(), *step.metadata);
  return written ? Status() : written.error().In(Printable(step.path));
}

// A step that is repeated may find its path gone, or already made into something else.
Status RunStep(const Tree& tree, int work, const Step& step) {
  const Location location = JB_TRY(tree.Locate(step.path));
  const int parent = location.parent.get();
  const char* name = location.name.c_str();
  struct stat found {};
  const bool exists = location.parent && fstatat(parent, name, &found, AT_SYMLINK_NOFOLLOW) == 0;
  const bool is_folder = exists && S_ISDIR(found.st_mode);
  const std::string staged = WorkFolder::NameOf(step.number);
  int result = 0;
  switch (step.kind) {
    case Step::kMakeWritable:
      if (is_folder && (found.st_mode & S_IRWXU) != S_IRWXU)
        result = ChangeFolderMode(parent, name, (found.st_mode & 07777) | S_IRWXU);
      break;
    case Step::kRemoveFile:
      if (exists && !is_folder) result = unlinkat(parent, name, 0);
      break;
    case Step::kRemoveFolder:
      if (is_folder) result = unlinkat(parent, name, AT_REMOVEDIR);
      break;
    case Step::kMakeFolder:
      if (!is_folder) result = mkdirat(parent, name, S_IRWXU);
      break;
    case Step::kMoveIntoPlace:
      if (fstatat(work, staged.c_str(), &found, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT)
        result = renameat(work, staged.c_str(), parent, name);
      break;
    case Step::kSetFolderMode:
      if (is_folder && step.metadata) return SetFolderMetadata(parent, name, step);
      if (is_folder) result = ChangeFolderMode(parent, name, step.number & 07777);
      break;
  }
  if (result == 0) return {};
  return SystemError(location.parent ? errno : ENOENT, "cannot change " + Printable(step.path));
}

Status SyncSteps(const Tree& tree, const std::vector<Step>& steps) {
  std::set<std::string> folders;
  for (const Step& step : steps)
    folders.insert(step.kind == Step::kSetFolderMode ? step.path : FolderOf(step.path));
  bool synced = folders.size() <= kMaxSingleSyncs;
  for (auto folder = folders.begin(); synced && folder != folders.end(); ++folder) {
    const Result<Location> location = tree.Locate(*folder);
    if (location && !location->parent) continue;
    const Fd opened(location ? openat(location->parent.get(), location->name.c_str(), kOpenFolderFlags) : -1);
    const bool removed = location && !opened && (errno == ENOENT || errno == ENOTDIR || errno == ELOOP);
    synced = removed || fsync(opened.get()) == 0;
  }
  if (!synced && syncfs(tree.fd()) != 0) return FailErrno("cannot sync {}", Printable(tree.path()));
  return {};
}

Status RemoveWorkFolder(const Tree& tree, int work) {
  for (const std::string& name : JB_TRY(ListFolder(".", work))) {
    if (unlinkat(work, name.c_str(), 0) != 0) unlinkat(work, name.c_str(), AT_REMOVEDIR);
  }
  if (unlinkat(tree.fd(), kWorkFolder, AT_REMOVEDIR) == 0) return {};
  return FailErrno("cannot remove {}/{}", Printable(tree.path()), kWorkFolder);
}

Status RunJournal(const Tree& tree, int work, const std::vector<Step>& steps) {
  const auto unfinished = [&](const Error& error) {
    return Fail("{} is half changed: {}; mend that, and the next apply will finish it",
                Printable(tree.path()), error.message);
  };
  for (const Step& step : steps) {
    if (const Status taken = RunStep(tree, work, step); !taken) return unfinished(taken.error());
  }
  JB_TRY(SyncSteps(tree, steps));
  // A journal that came back after a power cut would undo whatever had been done here since.
  if (unlinkat(work, kJournalName, 0) != 0 || fsync(work) != 0) return FailErrno("cannot remove the journal");
  return RemoveWorkFolder(tree, work);
}

bool IsWellFormedStep(const Step& step) {
  const auto is_shippable = [](const auto& attribute) { return IsShippableAttribute(attribute.first); };
  return step.kind <= Step::kSetFolderMode && CheckPath(step.path) &&
         (!step.metadata || std::ranges::all_of(step.metadata->attributes, is_shippable));
}

// The journal is not trusted: the replica's owner may have written it, and this process may be root.
Result<std::vector<Step>> DecodeJournal(std::string_view bytes) {
  wire::Decoder in(bytes);
  uint64_t count = 0;
  if (!in.Get(count)) return Fail("it is empty");
  std::vector<Step> steps;
  for (Step step; count > 0; --count, step = Step()) {
    if (!in.Get(step) || !IsWellFormedStep(step)) return Fail("a step is malformed");
    steps.push_back(step);
  }
  return steps;
}

}  // namespace

Status Recover(const Tree& tree) {
  const std::string shown = Format("{}/{}", Printable(tree.path()), kWorkFolder);
  const Fd work(openat(tree.fd(), kWorkFolder, kOpenFolderFlags));
  if (!work)
    return errno == ENOENT ? Status() : FailErrno("cannot open {}, which apply keeps for itself", shown);
  const Result<Fd> journal = OpenFile(kJournalName, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0, work.get());
  if (!journal && journal.error().system_code == ENOENT) return RemoveWorkFolder(tree, work.get());
  if (!journal) return journal.error().In(shown);
  const auto steps = DecodeJournal(JB_TRY(ReadAll(journal->get(), 4 * kMaxManifestBytes)));
  if (!steps) {
    return Fail("the journal in {} is damaged ({}), so the replica may be half changed; copy it afresh",
                shown, steps.error().message);
  }
  JB_TRY(RunJournal(tree, work.get(), *steps));
  Log("finished an interrupted apply in {}", Printable(tree.path()));
  return {};
}

Result<WorkFolder> WorkFolder::Make(const Tree& tree) {
  Fd folder(mkdirat(tree.fd(), kWorkFolder, S_IRWXU) == 0 ? openat(tree.fd(), kWorkFolder, kOpenFolderFlags)
                                                          : -1);
  if (!folder) return FailErrno("cannot write in {}", Printable(tree.path()));
  return WorkFolder(tree, std::move(folder));
}

WorkFolder::~WorkFolder() {
  // If this fails, the next apply removes the rest.
  if (folder_) (void)RemoveWorkFolder(tree_, folder_.get());
}

Status WorkFolder::Commit(const std::vector<Step>& steps) {
  const Fd draft = JB_TRY(OpenFile(kJournalDraftName, O_WRONLY | O_CREAT | O_EXCL, 0600, fd()));
  if (const Status written = WriteAll(draft.get(), wire::Encode(steps)); !written)
    return written.error().In(Printable(tree_.path()));
  if (fsync(draft.get()) != 0 || fsync(fd()) != 0 || fsync(tree_.fd()) != 0 ||
      renameat(fd(), kJournalDraftName, fd(), kJournalName) != 0) {
    return FailErrno("cannot write a journal in {}", Printable(tree_.path()));
  }
  const Fd work = std::move(folder_);
  if (fsync(work.get()) != 0) return FailErrno("cannot sync the journal; the next apply will carry it out");
  return RunJournal(tree_, work.get(), steps);
}

}  // namespace jankbox::ship
