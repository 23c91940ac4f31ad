#include "replay/ship/replica_state.h"

#include <algorithm>
#include <set>

#include "base/files.h"
#include "base/text.h"

namespace jankbox::ship {
namespace {

const char* NameOfKind(Item::Kind kind) {
  constexpr const char* kNames[] = {"missing", "a file", "a folder", "a symbolic link", "a special file"};
  return kNames[kind];
}

Error BaseMismatch(const std::string& path, std::string_view difference) {
  return Fail(
      "the replica is not the patch's base: {} {}; apply the patches before this one, or copy the folder "
      "afresh",
      Quoted(path), difference);
}

Error KindMismatch(const std::string& path, Item::Kind found, Item::Kind wanted) {
  if (wanted == Item::kAbsent) return BaseMismatch(path, "exists already");
  return BaseMismatch(path, Format("is {}, and should be {}", NameOfKind(found), NameOfKind(wanted)));
}

bool RemovesFolder(const Entry& entry) {
  return entry.before.kind == Item::kFolder && entry.after.kind != Item::kFolder;
}

bool OnlyChangesMode(const Entry& entry) {
  return entry.before.kind == Item::kFolder && entry.after.kind == Item::kFolder;
}

// A folder gets its mode in the last step. Access that this takes away must end before any result is in it.
Step StepBeforeFilling(const Item& found, const Step& last) {
  if (found.kind != Item::kFolder || (!last.metadata && last.number == found.mode))
    return {Step::kMakeWritable, last.path};
  return {Step::kSetFolderMode, last.path, S_IRWXU | (last.metadata ? 0 : found.mode & last.number)};
}

// Returns zeros if the kernel is too old for statx.
struct statx ExtendedStatus(int parent, const char* name) {
  struct statx status {};
  statx(parent, name, AT_SYMLINK_NOFOLLOW, STATX_MNT_ID, &status);
  return status;
}

}  // namespace

Result<ReplicaState> ReplicaState::Read(const Tree& replica, const Manifest& manifest) {
  ReplicaState state(replica, manifest);
  for (const auto& [entry_path, entry] : manifest.entries) {
    for (const std::string& path : {FolderOf(entry_path), entry_path}) {
      if (!state.found_.contains(path)) state.found_.emplace(path, JB_TRY(replica.ReadNode(path)));
    }
  }
  return state;
}

Status ReplicaState::CheckBase() const {
  for (const auto& [path, entry] : manifest_.entries) JB_TRY(CheckEntry(path, entry));
  return {};
}

Status ReplicaState::CheckEntry(const std::string& path, const Entry& entry) const {
  if (std::string folder = FolderOf(path); manifest_.Find(folder) == nullptr) {
    Item::Kind kind = At(folder).item.kind;
    // Name the first thing in the way, which may be a link further up.
    for (std::string above = folder; kind == Item::kAbsent && !(above = FolderOf(above)).empty();) {
      const Item::Kind there = JB_TRY(replica_.ReadNode(above)).item.kind;
      if (there == Item::kFolder) break;
      kind = there;
      folder = above;
    }
    if (kind == Item::kLink)
      return Fail("{} is a symbolic link, so {} may be outside the replica", Quoted(folder), Quoted(path));
    if (kind != Item::kFolder) return KindMismatch(folder, kind, Item::kFolder);
  }
  const Item& found = At(path).item;
  if (found.kind != entry.before.kind) return KindMismatch(path, found.kind, entry.before.kind);
  if (!found.HasContentOf(entry.before))
    return BaseMismatch(path, found.kind == Item::kLink ? "points elsewhere" : "has other content");
  return RemovesFolder(entry) ? CheckEmptied(path) : Status();
}

Status ReplicaState::CheckEmptied(const std::string& folder) const {
  const Location location = JB_TRY(replica_.Locate(folder));
  for (const std::string& name : JB_TRY(ListFolder(location.name, location.parent.get()))) {
    const std::string path = Format("{}/{}", folder, name);
    if (manifest_.Find(path) == nullptr)
      return BaseMismatch(path, "is extra, in a folder that the patch removes");
  }
  return {};
}

bool ReplicaState::IsApplied() const {
  for (const auto& [path, entry] : manifest_.entries) {
    const Node& node = At(path);
    if (!node.item.HasContentOf(entry.changes() ? entry.after : entry.before)) return false;
    if (entry.makes_file() && node.status.st_mtim.tv_sec != entry.modified_seconds) return false;
    if (!entry.after.has_metadata() || KeepsMode(path)) continue;
    std::vector<std::string> warnings;
    if (!CanResultIn(MetadataFor(path, warnings), node.item.mode)) return false;
  }
  return true;
}

Status ReplicaState::CheckAccess() const {
  std::set<std::string> folders;
  for (const auto& [path, entry] : manifest_.entries) {
    if (!entry.changes()) continue;
    JB_TRY(CheckChangeable(path, false));
    const struct stat& folder = At(FolderOf(path)).status;
    const bool is_ours = geteuid() == 0 || !entry.before.exists() || At(path).status.st_uid == geteuid();
    if (!is_ours &&
        (OnlyChangesMode(entry) || ((folder.st_mode & S_ISVTX) != 0 && folder.st_uid != geteuid())))
      return Fail("cannot change {}: it belongs to another user", Quoted(path));
    if (!OnlyChangesMode(entry) && At(FolderOf(path)).item.kind == Item::kFolder)
      folders.insert(FolderOf(path));
  }
  for (const std::string& folder : folders) JB_TRY(CheckChangeable(folder, true));
  return {};
}

Status ReplicaState::CheckChangeable(const std::string& path, bool holds_changes) const {
  if (!At(path).item.exists()) return {};
  const Location location = JB_TRY(replica_.Locate(path));
  const std::string shown = Quoted(path.empty() ? replica_.path() : path);
  const struct statx status = ExtendedStatus(location.parent.get(), location.name.c_str());
  const bool other_device =
      holds_changes && At(path).status.st_dev != JB_TRY(replica_.ReadNode("")).status.st_dev;
  if (other_device || status.stx_mnt_id != ExtendedStatus(replica_.fd(), ".").stx_mnt_id)
    return Fail("{} is on another file system than the replica's top; ship each on its own", shown);
  if ((status.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0)
    return Fail("cannot change {}: it is immutable or append-only; see chattr", shown);
  // A folder that we own needs no check, since the journal makes it writable for the duration.
  if (holds_changes && At(path).status.st_uid != geteuid() &&
      faccessat(location.parent.get(), location.name.c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    return FailErrno("cannot write in {}", shown);
  }
  return {};
}

Status ReplicaState::CheckAgain() const {
  ReplicaState again(replica_, manifest_);
  for (const auto& [path, node] : found_) again.found_.emplace(path, JB_TRY(replica_.ReadNode(path, &node)));
  return again.CheckBase();
}

bool ReplicaState::KeepsMode(const std::string& path) const {
  const std::string* predecessor = manifest_.PredecessorOf(path);
  return predecessor != nullptr &&
         manifest_.Find(*predecessor)->before.mode == manifest_.Find(path)->after.mode;
}

const Metadata& ReplicaState::FinalMetadataOfFolder(const std::string& path) const {
  if (const auto known = final_folders_.find(path); known != final_folders_.end()) return known->second;
  std::vector<std::string> warnings;
  Metadata metadata = manifest_.Find(path) != nullptr ? MetadataFor(path, warnings) : At(path).metadata();
  return final_folders_[path] = std::move(metadata);
}

Metadata ReplicaState::MetadataFor(const std::string& path, std::vector<std::string>& warnings) const {
  const Entry& entry = *manifest_.Find(path);
  const MetadataChange change = DecodeChange(entry.metadata_change).value_or(MetadataChange());
  if (const std::string* predecessor = manifest_.PredecessorOf(path)) {
    Metadata own = At(*predecessor).metadata();
    // A folder is changed in place, so it keeps its other attributes without being given them.
    if (entry.after.kind == Item::kFolder)
      std::erase_if(own.attributes,
                    [](const auto& attribute) { return !IsShippableAttribute(attribute.first); });
    // The replica's mode may show the mask of its own ACL. Without that ACL, the group would get it.
    const uint32_t kept_mode = SetsAcl(change) ? own.mode & entry.after.mode : own.mode;
    return WithChange(own, change, KeepsMode(path) ? kept_mode : entry.after.mode, warnings);
  }
  const Metadata inherited = InheritedMetadata(FinalMetadataOfFolder(FolderOf(path)),
                                               entry.after.kind == Item::kFolder, entry.after.mode);
  return WithChange(inherited, change, SetsAcl(change) ? entry.after.mode : inherited.mode, warnings);
}

bool ReplicaState::SetsFolderMetadata(const Entry& entry) {
  return entry.after.kind == Item::kFolder && (!OnlyChangesMode(entry) || !entry.metadata_change.empty());
}

std::vector<Step> ReplicaState::Plan(const std::map<std::string, uint32_t>& staged) const {
  // Folders that their owner cannot write in, now or in the end, and every folder whose mode is to be set.
  std::map<std::string, Step> final_modes;
  std::vector<Step> removals;
  std::vector<Step> additions;
  for (const auto& [path, entry] : manifest_.entries) {
    if (!entry.changes()) continue;
    const Node& folder = At(FolderOf(path));
    if (folder.item.kind == Item::kFolder && (folder.item.mode & S_IRWXU) != S_IRWXU &&
        folder.status.st_uid == geteuid() && !FolderOf(path).empty()) {
      final_modes.emplace(FolderOf(path), Step{Step::kSetFolderMode, FolderOf(path), folder.item.mode});
    }
    const bool makes_folder = entry.after.kind == Item::kFolder;
    if (makes_folder) {
      const Metadata& metadata = FinalMetadataOfFolder(path);
      final_modes[path] = {Step::kSetFolderMode, path, metadata.mode};
      if (SetsFolderMetadata(entry)) final_modes[path].metadata = metadata;
    }
    if (RemovesFolder(entry)) {
      removals.push_back({Step::kRemoveFolder, path});
    } else if (entry.before.exists() && !staged.contains(path) && !OnlyChangesMode(entry)) {
      removals.push_back({Step::kRemoveFile, path});
    }
    if (makes_folder) additions.push_back({Step::kMakeFolder, path});
    if (staged.contains(path)) additions.push_back({Step::kMoveIntoPlace, path, staged.at(path)});
  }
  std::vector<Step> steps;
  steps.reserve(2 * final_modes.size() + removals.size() + additions.size());
  for (const auto& [path, step] : final_modes) steps.push_back(StepBeforeFilling(At(path).item, step));
  steps.insert(steps.end(), removals.rbegin(), removals.rend());
  steps.insert(steps.end(), additions.begin(), additions.end());
  for (auto folder = final_modes.rbegin(); folder != final_modes.rend(); ++folder)
    steps.push_back(folder->second);
  return steps;
}

}  // namespace jankbox::ship
