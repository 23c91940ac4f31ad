#include "replay/ship/snapshot.h"

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace jankbox::ship {
namespace {

// A file can change again within one tick of its file system's clock, and FAT's is this long.
constexpr Nanos kCoarsestTick = 2 * kSecond;

const Node* SettledNode(const Snapshot& earlier, const std::string& path) {
  const Node* node = earlier.Find(path);
  const bool settled =
      node != nullptr && node->status.st_ctim.tv_sec < (earlier.wall_time - kCoarsestTick) / kSecond;
  return settled ? node : nullptr;
}

// Fails if the folder cannot be listed.
Status ScanFolder(const Tree& tree, const std::string& folder, const Snapshot& earlier, Snapshot& snapshot,
                  std::vector<std::string>& unscanned) {
  const Location location = JB_TRY(tree.Locate(folder));
  const Fd opened(
      openat(location.parent.get(), location.name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!opened) return FailErrno("cannot list");
  for (const std::string& name : JB_TRY(ListFolder(".", opened.get()))) {
    if (name == kWorkFolder) continue;
    const std::string path = folder.empty() ? name : Format("{}/{}", folder, name);
    Result<Node> node = path.size() <= kMaxPathBytes
                            ? ReadNodeAt(opened.get(), name, SettledNode(earlier, path))
                            : Fail("its path is too long");
    if (!node) {
      Node unread{.item = {.kind = Item::kFile}, .why_not_shippable = node.error().message};
      fstatat(opened.get(), name.c_str(), &unread.status, AT_SYMLINK_NOFOLLOW);
      node = std::move(unread);
    }
    if (node->item.kind == Item::kFolder) unscanned.push_back(path);
    if (node->item.exists()) snapshot.nodes.emplace(path, std::move(*node));
  }
  return {};
}

bool HasChanged(const Node& before, const Node& after) {
  const timespec &one = before.status.st_mtim, &other = after.status.st_mtim;
  return !before.item.HasContentOf(after.item) || before.status.st_mode != after.status.st_mode ||
         (after.item.has_metadata() && before.metadata() != after.metadata()) ||
         (after.item.kind == Item::kFile && (one.tv_sec != other.tv_sec || one.tv_nsec != other.tv_nsec));
}

class ChangeFinder {
 public:
  ChangeFinder(const Snapshot& before, const Snapshot& after) : before_(before), after_(after) {}

  Changes Find() && {
    std::set<std::string> paths;
    for (const Snapshot* snapshot : {&before_, &after_}) {
      for (const auto& [path, node] : snapshot->nodes) paths.insert(path);
    }
    for (const std::string& path : paths) Compare(path);
    ChooseSources();
    for (auto& [path, entry] : changes_.manifest.entries) {
      if (entry.after.has_metadata()) AddMetadataChange(path, entry);
    }
    if (before_.top.metadata() != after_.top.metadata())
      changes_.left_out.push_back(
          {".", "the mode, owners and attributes of the folder itself are not shipped"});
    return std::move(changes_);
  }

 private:
  void Compare(const std::string& path) {
    const Node absent;
    const Node& old = before_.Find(path) != nullptr ? *before_.Find(path) : absent;
    const Node& now = after_.Find(path) != nullptr ? *after_.Find(path) : absent;
    // A patch can remove a special file, but cannot create one.
    const bool knows_old = old.why_not_shippable.empty() || old.item.kind == Item::kSpecial;
    if (unknown_.contains(FolderOf(path))) {
      unknown_.insert(path);
    } else if (!knows_old || !now.why_not_shippable.empty()) {
      unknown_.insert(path);
      const bool same_special = now.item.kind == Item::kSpecial && old.item.kind == Item::kSpecial;
      if (!same_special && !old.IsUnchanged(now.status))
        changes_.left_out.push_back({path, knows_old ? now.why_not_shippable : old.why_not_shippable});
    } else if (HasChanged(old, now)) {
      AddEntry(path, old, now);
    }
  }

  void AddEntry(const std::string& path, const Node& old, const Node& now) {
    Entry entry{.before = old.item, .after = now.item, .source = Entry::kNone};
    if (now.item.kind == Item::kFile) {
      entry.source = Entry::kPatch;
      entry.modified_seconds = now.status.st_mtim.tv_sec;
      entry.modified_nanos = static_cast<uint32_t>(now.status.st_mtim.tv_nsec);
      if ((now.status.st_mode & (S_ISUID | S_ISGID)) != 0)
        changes_.left_out.push_back({path, "it arrives without its set-user-id or set-group-id bit"});
    }
    changes_.manifest.entries.emplace(path, std::move(entry));
  }

  // Content that the replica has, or that the patch holds once already, is not sent.
  void ChooseSources() {
    // Below this, naming a file that the patch otherwise leaves alone costs more than the content.
    constexpr uint64_t kWorthNaming = 256;
    Manifest& manifest = changes_.manifest;
    std::map<std::string, std::string> base_by_hash;
    for (const auto& [path, node] : before_.nodes) {
      if (node.item.kind != Item::kFile || unknown_.contains(path)) continue;
      if (manifest.Find(path) != nullptr) base_by_hash[node.item.content] = path;
      if (node.item.size >= kWorthNaming) base_by_hash.emplace(node.item.content, path);
    }
    std::map<std::string, std::string> result_by_hash;
    for (auto& [path, entry] : manifest.entries) {
      if (entry.source != Entry::kPatch || entry.after.size == 0) continue;
      if (const auto base = base_by_hash.find(entry.after.content); base != base_by_hash.end()) {
        entry.source = Entry::kBase;
        entry.from = base->second;
        RequireBaseFile(before_, entry.from, manifest);
      } else if (const auto [first, is_new] = result_by_hash.emplace(entry.after.content, path); !is_new) {
        entry.source = Entry::kEarlier;
        entry.from = first->second;
      }
    }
  }

  void AddMetadataChange(const std::string& path, Entry& entry) {
    const Metadata now = after_.nodes.at(path).metadata();
    const Node& folder = FolderOf(path).empty() ? after_.top : after_.nodes.at(FolderOf(path));
    const std::string* predecessor = changes_.manifest.PredecessorOf(path);
    std::vector<std::string> left_out;
    entry.metadata_change = EncodeChange(
        predecessor != nullptr
            ? ChangeBetween(before_.nodes.at(*predecessor).metadata(), now, left_out)
            : ChangeForNewPath(folder.metadata(), now, entry.after.kind == Item::kFolder, left_out));
    for (std::string& reason : left_out) changes_.left_out.push_back({path, std::move(reason)});
  }

  const Snapshot& before_;
  const Snapshot& after_;
  std::set<std::string> unknown_;  // Paths that cannot be shipped, and all that is below them.
  Changes changes_;
};

}  // namespace

const Node* Snapshot::Find(const std::string& path) const {
  const auto found = nodes.find(path);
  return found != nodes.end() ? &found->second : nullptr;
}

Result<Snapshot> TakeSnapshot(const Tree& tree, const Snapshot& earlier) {
  Snapshot snapshot{.wall_time = WallNow()};
  snapshot.top = JB_TRY(tree.ReadNode(""));
  for (std::vector<std::string> unscanned = {""}; !unscanned.empty();) {
    const std::string folder = std::move(unscanned.back());
    unscanned.pop_back();
    const Status scanned = ScanFolder(tree, folder, earlier, snapshot, unscanned);
    if (!scanned && folder.empty()) return scanned.error().In(Printable(tree.path()));
    if (!scanned) snapshot.nodes[folder].why_not_shippable = scanned.error().message;
  }
  return snapshot;
}

Changes FindChanges(const Snapshot& before, const Snapshot& after) {
  return ChangeFinder(before, after).Find();
}

void RequireBaseFile(const Snapshot& before, const std::string& path, Manifest& manifest) {
  manifest.entries.emplace(path, Entry{.before = before.nodes.at(path).item});
}

}  // namespace jankbox::ship
