#include "record/file_snapshot.h"

#include "base/log.h"

namespace jankbox::record {
namespace {

constexpr std::string_view kWalkUnfinished = "The filesystem snapshot had not reached every file.";

}  // namespace

FileSnapshot::FileSnapshot(Scope scope, agent::EventLoop& loop, SessionRows& rows, bundle::Manifest& manifest)
    : rows_(rows), manifest_(manifest), worker_("jb-walk", loop.mailbox()) {
  manifest_.missing.emplace_back(kWalkUnfinished);
  worker_.Run(
      lifetime_.token,
      [scope = std::move(scope)] {
        return std::make_shared<FileWalk>(
            scope.roots.empty() ? DefaultSnapshotRoots(scope.disks) : scope.roots, scope.skipped);
      },
      [this](const std::shared_ptr<FileWalk>& walk) {
        walk_ = walk;
        Continue();
      });
}

void FileSnapshot::Continue() {
  worker_.Run(
      lifetime_.token, [walk = walk_] { return walk->Next(); },
      [this](const WalkBatch& batch) { Write(batch); });
}

void FileSnapshot::Write(const WalkBatch& batch) {
  if (batch.unreadable > 0) manifest_.lost["snapshot_unreadable"] += batch.unreadable;
  for (const WalkedFile& file : batch.files) {
    if (files_ == kMaxFiles) {
      Log("the filesystem snapshot stops at {} files; choose what it lists with --fs-snapshot-root",
          kMaxFiles);
      walk_.reset();
      return;
    }
    rows_.WriteFile(file, began_, manifest_.mono_to_real_offset);
    ++files_;
  }
  if (!batch.last) return Continue();
  walk_.reset();
  std::erase(manifest_.missing, kWalkUnfinished);
  Log("the filesystem snapshot is complete, with {} files", files_);
}

}  // namespace jankbox::record
