#include "record/file_walk.h"

#include <fts.h>
#include <sys/stat.h>

#include <cerrno>
#include <set>
#include <utility>

#include "agent/sources/device/system_spec.h"
#include "base/system.h"

namespace jankbox::record {
namespace {

std::optional<Nanos> WallTimeOf(const timespec& time) {
  constexpr int64_t kFarthestSecond = 7'000'000'000;  // Leaves room for arithmetic with clock offsets.
  const int64_t seconds = time.tv_sec;
  if (seconds > kFarthestSecond || seconds < -kFarthestSecond) return std::nullopt;
  return seconds * kSecond + time.tv_nsec;
}

}  // namespace

std::vector<std::string> DefaultSnapshotRoots(const std::vector<uint32_t>& disks) {
  if (disks.empty() && IsAndroid()) return {"/data", "/storage/emulated/0"};
  std::vector<std::string> roots;
  if (disks.empty()) roots.emplace_back("/");  // It may be an overlay, which has no block device.
  for (const events::Partition& partition : agent::ReadSystemSpec(disks).partitions)
    roots.push_back(partition.mount_point);
  return roots;
}

struct FileWalk::Tree {
  using FolderId = std::pair<dev_t, ino_t>;

  std::vector<std::string> roots;
  std::unique_ptr<FTS, int (*)(FTS*)> fts{nullptr, fts_close};
  // Roots are walked under their own names alone, so one within another is not listed twice.
  std::set<FolderId> root_ids;
  std::set<FolderId> finished;
};

FileWalk::FileWalk(std::vector<std::string> roots, const std::string& skipped)
    : tree_(std::make_unique<Tree>(Tree{.roots = std::move(roots)})) {
  struct stat folder {};
  if (stat(skipped.c_str(), &folder) == 0) tree_->finished.emplace(folder.st_dev, folder.st_ino);
  std::vector<char*> paths;
  for (std::string& root : tree_->roots) {
    if (stat(root.c_str(), &folder) == 0) tree_->root_ids.emplace(folder.st_dev, folder.st_ino);
    paths.push_back(root.data());
  }
  if (paths.empty()) return;
  paths.push_back(nullptr);
  tree_->fts.reset(fts_open(paths.data(), FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_XDEV, nullptr));
}

FileWalk::~FileWalk() = default;

WalkBatch FileWalk::Next() {
  constexpr int kEntriesInBatch = 1024;
  WalkBatch batch;
  for (int i = 0; i < kEntriesInBatch; ++i) {
    errno = 0;
    FTSENT* entry = tree_->fts ? fts_read(tree_->fts.get()) : nullptr;
    if (entry == nullptr) {
      batch.unreadable += errno != 0;
      batch.last = true;
      break;
    }
    const struct stat* found = entry->fts_statp;
    if (entry->fts_info == FTS_F) {
      batch.files.push_back({entry->fts_path, static_cast<uint64_t>(found->st_size),
                             WallTimeOf(found->st_ctim), WallTimeOf(found->st_mtim),
                             WallTimeOf(found->st_atim)});
    } else if (entry->fts_info == FTS_D) {
      const Tree::FolderId id(found->st_dev, found->st_ino);
      const bool wanted = entry->fts_level == FTS_ROOTLEVEL
                              ? tree_->finished.insert(id).second
                              : !tree_->root_ids.contains(id) && !tree_->finished.contains(id);
      if (!wanted) fts_set(tree_->fts.get(), entry, FTS_SKIP);
    } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR) {
      batch.unreadable += entry->fts_errno != ENOENT;
    }
  }
  return batch;
}

}  // namespace jankbox::record
