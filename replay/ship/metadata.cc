#include "replay/ship/metadata.h"

#include <grp.h>
#include <linux/limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"

namespace jankbox::ship {
namespace {

constexpr char kAccessAcl[] = "system.posix_acl_access";
constexpr char kDefaultAcl[] = "system.posix_acl_default";
constexpr char kCapabilities[] = "security.capability";

bool IsAcl(std::string_view name) { return name == kAccessAcl || name == kDefaultAcl; }

// The kernel computes these for each file, so a copy would be wrong.
bool IsIntegrityHash(std::string_view name) { return name == "security.ima" || name == "security.evm"; }

using Acl = std::vector<posix_acl_xattr_entry>;

Acl ParseAcl(std::string_view bytes) {
  bytes.remove_prefix(std::min(bytes.size(), sizeof(posix_acl_xattr_header)));
  Acl acl(bytes.size() / sizeof(posix_acl_xattr_entry));
  if (!acl.empty()) std::memcpy(acl.data(), bytes.data(), acl.size() * sizeof acl[0]);
  return acl;
}

std::string AclBytes(const Acl& acl) {
  const posix_acl_xattr_header header{POSIX_ACL_XATTR_VERSION};
  std::string bytes(reinterpret_cast<const char*>(&header), sizeof header);
  return bytes.append(reinterpret_cast<const char*>(acl.data()), acl.size() * sizeof(posix_acl_xattr_entry));
}

Acl AclOf(const Metadata& metadata, const char* name) {
  const auto found = metadata.attributes.find(name);
  return found != metadata.attributes.end() ? ParseAcl(found->second) : Acl();
}

bool HasMask(const Acl& acl) {
  return std::ranges::any_of(acl, [](const auto& entry) { return entry.e_tag == ACL_MASK; });
}

// Returns where the entry's three bits are in a mode, or -1 for an entry that the mode does not show.
int ShiftInMode(const posix_acl_xattr_entry& entry, bool has_mask) {
  if (entry.e_tag == (has_mask ? ACL_MASK : ACL_GROUP_OBJ)) return 3;
  return entry.e_tag == ACL_USER_OBJ ? 6 : entry.e_tag == ACL_OTHER ? 0 : -1;
}

// As chmod does, this changes the ACL too. An ACL without a mask says no more than the mode, and is dropped.
void SetMode(Metadata& metadata, uint32_t mode) {
  metadata.mode = mode;
  Acl acl = AclOf(metadata, kAccessAcl);
  metadata.attributes.erase(kAccessAcl);
  if (!HasMask(acl)) return;
  for (posix_acl_xattr_entry& entry : acl) {
    if (const int shift = ShiftInMode(entry, true); shift >= 0) entry.e_perm = (mode >> shift) & 7;
  }
  metadata.attributes[kAccessAcl] = AclBytes(acl);
}

// Returns `metadata` with no more access for the owning group than for everyone.
Metadata WithoutGroupAccess(Metadata metadata) {
  if (!metadata.attributes.contains(kAccessAcl))
    metadata.mode &= ~uint32_t{S_IRWXG} | (metadata.mode & S_IRWXO) << 3;
  for (const char* name : {kAccessAcl, kDefaultAcl}) {
    Acl acl = AclOf(metadata, name);
    // The last entry of an ACL is the one for everyone.
    for (posix_acl_xattr_entry& entry : acl) {
      if (entry.e_tag == ACL_GROUP_OBJ) entry.e_perm &= acl.back().e_perm;
    }
    if (!acl.empty()) metadata.attributes[name] = AclBytes(acl);
  }
  return metadata;
}

uint32_t OwnersPart(uint32_t mode) { return mode & ~uint32_t{S_IRWXG | S_IRWXO}; }

void NoteUser(uint32_t id, MetadataChange& change) {
  if (const passwd* user = getpwuid(id)) change.user_names[id] = user->pw_name;
}

void NoteGroup(uint32_t id, MetadataChange& change) {
  if (const group* found = getgrgid(id)) change.group_names[id] = found->gr_name;
}

// Returns this machine's id for one of the change's, or nullopt if its name is unknown here.
std::optional<uint32_t> LocalId(uint32_t id, bool is_user, const MetadataChange& change,
                                std::vector<std::string>& warnings) {
  if (id == MetadataChange::kCaller) return is_user ? geteuid() : getegid();
  const auto& names = is_user ? change.user_names : change.group_names;
  const auto name = names.find(id);
  if (name == names.end()) return id;
  if (const passwd* user = is_user ? getpwnam(name->second.c_str()) : nullptr) return user->pw_uid;
  if (const group* found = is_user ? nullptr : getgrnam(name->second.c_str())) return found->gr_gid;
  warnings.push_back(Format("this machine has no {} {}, so that gets no access", is_user ? "user" : "group",
                            Quoted(name->second)));
  return std::nullopt;
}

std::string LocalAcl(std::string_view bytes, const MetadataChange& change,
                     std::vector<std::string>& warnings) {
  Acl local;
  for (posix_acl_xattr_entry entry : ParseAcl(bytes)) {
    if (entry.e_tag == ACL_USER || entry.e_tag == ACL_GROUP) {
      const std::optional<uint32_t> id = LocalId(entry.e_id, entry.e_tag == ACL_USER, change, warnings);
      if (!id) continue;
      entry.e_id = *id;
    }
    local.push_back(entry);
  }
  std::ranges::sort(local, {}, [](const auto& entry) { return std::pair(entry.e_tag, entry.e_id); });
  return AclBytes(local);
}

template <class List, class Get>
Result<Attributes> ReadAttributesWith(List list, Get get) {
  // Most files have none, and then no buffer is needed.
  if (const ssize_t size = list(nullptr, 0); size == 0 || (size < 0 && errno == ENOTSUP)) return Attributes();
  std::string names(XATTR_LIST_MAX, '\0');
  std::string value(XATTR_SIZE_MAX, '\0');
  const ssize_t names_size = list(names.data(), names.size());
  if (names_size < 0) return FailErrno("cannot list its extended attributes");
  names.resize(names_size);
  Attributes attributes;
  for (const std::string_view name : Split(names, '\0')) {
    if (name.empty() || IsIntegrityHash(name)) continue;
    const ssize_t size = get(std::string(name).c_str(), value.data(), value.size());
    if (size < 0 && errno != ENODATA) return FailErrno("cannot read its attribute {}", Quoted(name));
    if (size >= 0) attributes.emplace(name, value.substr(0, size));
  }
  return attributes;
}

// Returns whether the file has the wanted group. If only the owner cannot be given, the file belongs to this
// process, which could read and replace it anyway.
bool GiveOwnerAndGroup(int fd, const Metadata& wanted) {
  return fchown(fd, wanted.owner, wanted.group) == 0 || fchown(fd, static_cast<uid_t>(-1), wanted.group) == 0;
}

// Narrows the mode in `wanted` if the file system cannot hold the ACL that goes with it.
Status WriteAttribute(int fd, const std::string& name, Metadata& wanted, std::vector<std::string>& warnings) {
  // The kernel too removes capabilities when a file is written, since they vouch for its content.
  if (name == kCapabilities) {
    warnings.emplace_back("it loses its capabilities");
    return {};
  }
  const std::string& value = wanted.attributes.at(name);
  if (fsetxattr(fd, name.c_str(), value.data(), value.size(), 0) == 0) return {};
  const bool needs_privilege = !IsShippableAttribute(name) && (errno == EPERM || errno == EACCES);
  if (errno != ENOTSUP && !needs_privilege) return FailErrno("cannot set its attribute {}", Quoted(name));
  if (name == kAccessAcl) {
    wanted.mode = OwnersPart(wanted.mode);
    warnings.emplace_back("this file system has no ACLs, so only the owner gets access");
  } else {
    warnings.push_back(FailErrno("it lacks its attribute {}", Quoted(name)).message);
  }
  return {};
}

Status WriteAttributes(int fd, Metadata& wanted, std::vector<std::string>& warnings) {
  const Attributes present = JB_TRY(ReadAttributesWith(
      [&](char* names, size_t size) { return flistxattr(fd, names, size); },
      [&](const char* key, char* value, size_t size) { return fgetxattr(fd, key, value, size); }));
  for (const auto& [name, value] : present) {
    if (IsShippableAttribute(name) && !wanted.attributes.contains(name) &&
        fremovexattr(fd, name.c_str()) != 0)
      return FailErrno("cannot remove its attribute {}", Quoted(name));
  }
  // The ACLs come last, since they may take away the right to write, which the others need.
  for (const bool acls : {false, true}) {
    for (const auto& [name, value] : wanted.attributes) {
      const auto old = present.find(name);
      if (IsAcl(name) == acls && (old == present.end() || old->second != value))
        JB_TRY(WriteAttribute(fd, name, wanted, warnings));
    }
  }
  return {};
}

}  // namespace

bool IsShippableAttribute(std::string_view name) {
  return IsAcl(name) || (name.starts_with("user.") && name.find('\0') == std::string_view::npos);
}

Result<Attributes> ReadAttributes(int parent, const std::string& name) {
  // These calls have no variant that starts at a folder's descriptor.
  const std::string path = Format("/proc/self/fd/{}/{}", parent, name);
  return ReadAttributesWith(
      [&](char* names, size_t size) { return llistxattr(path.c_str(), names, size); },
      [&](const char* key, char* value, size_t size) { return lgetxattr(path.c_str(), key, value, size); });
}

Result<std::vector<std::string>> WriteMetadata(int fd, Metadata wanted) {
  std::vector<std::string> warnings;
  struct stat status {};
  // Only the owner has access in between, so no mixture of the old state and the new gives too much.
  if (fstat(fd, &status) != 0 || fchmod(fd, S_IRWXU) != 0) return FailErrno("cannot set its mode");
  const bool is_owned = status.st_uid == wanted.owner && status.st_gid == wanted.group;
  if (!is_owned && !GiveOwnerAndGroup(fd, wanted) && status.st_gid != wanted.group &&
      WithoutGroupAccess(wanted) != wanted) {
    warnings.push_back(Format("apply may not give it the group {}, so that gets no access", wanted.group));
    wanted = WithoutGroupAccess(wanted);
  }
  JB_TRY(WriteAttributes(fd, wanted, warnings));
  if (fchmod(fd, wanted.mode) != 0) return FailErrno("cannot set its mode");
  return warnings;
}

bool CanResultIn(const Metadata& wanted, uint32_t mode) {
  return mode == wanted.mode || mode == WithoutGroupAccess(wanted).mode ||
         (wanted.attributes.contains(kAccessAcl) && mode == OwnersPart(wanted.mode));
}

Metadata InheritedMetadata(const Metadata& folder, bool is_folder, uint32_t mode) {
  Metadata made{.owner = geteuid(), .group = (folder.mode & S_ISGID) != 0 ? folder.group : getegid()};
  if (const Acl acl = AclOf(folder, kDefaultAcl); !acl.empty()) {
    made.attributes[kAccessAcl] = AclBytes(acl);
    if (is_folder) made.attributes[kDefaultAcl] = AclBytes(acl);
    const bool has_mask = HasMask(acl);
    for (const posix_acl_xattr_entry& entry : acl) {
      if (const int shift = ShiftInMode(entry, has_mask); shift >= 0)
        mode &= ~((~entry.e_perm & 7U) << shift);
    }
  }
  SetMode(made, mode);
  return made;
}

MetadataChange ChangeBetween(const Metadata& before, const Metadata& after,
                             std::vector<std::string>& left_out) {
  MetadataChange change;
  if (before.owner != after.owner) {
    change.owner = after.owner == geteuid() ? MetadataChange::kCaller : after.owner;
    NoteUser(*change.owner, change);
  }
  if (before.group != after.group) {
    change.group = after.group == getegid() ? MetadataChange::kCaller : after.group;
    NoteGroup(*change.group, change);
  }
  for (const auto& [name, value] : before.attributes) {
    if (!after.attributes.contains(name) && IsShippableAttribute(name))
      change.attributes[name] = std::nullopt;
  }
  for (const auto& [name, value] : after.attributes) {
    const auto old = before.attributes.find(name);
    if (old != before.attributes.end() && old->second == value) continue;
    if (IsShippableAttribute(name)) {
      change.attributes[name] = value;
    } else if (name != "security.selinux") {  // Each machine's own policy labels its files.
      left_out.push_back(Format("it arrives without its attribute {}", Quoted(name)));
    }
    for (const posix_acl_xattr_entry& entry : IsAcl(name) ? ParseAcl(value) : Acl()) {
      if (entry.e_tag == ACL_USER) NoteUser(entry.e_id, change);
      if (entry.e_tag == ACL_GROUP) NoteGroup(entry.e_id, change);
    }
  }
  return change;
}

MetadataChange ChangeForNewPath(const Metadata& folder, const Metadata& made, bool is_folder,
                                std::vector<std::string>& left_out) {
  // A replica's folder may lack what this one passes on, so the change spells out all that was, or could have
  // been, inherited. These placeholders differ from every real value.
  Metadata unknown{.owner = geteuid(),
                   .group = (folder.mode & S_ISGID) != 0 ? MetadataChange::kCaller : getegid()};
  if (folder.attributes.contains(kDefaultAcl)) {
    unknown.attributes[kAccessAcl] = "";
    if (is_folder) unknown.attributes[kDefaultAcl] = "";
  }
  return ChangeBetween(unknown, made, left_out);
}

std::string EncodeChange(const MetadataChange& change) { return change.empty() ? "" : wire::Encode(change); }

std::optional<MetadataChange> DecodeChange(const std::string& bytes) {
  if (bytes.empty()) return MetadataChange();
  if (bytes.size() > kMaxMetadataBytes) return std::nullopt;
  std::optional<MetadataChange> change = wire::Decode<MetadataChange>(bytes);
  const auto is_allowed = [](const auto& attribute) { return IsShippableAttribute(attribute.first); };
  return change && std::ranges::all_of(change->attributes, is_allowed) ? change : std::nullopt;
}

Metadata WithChange(Metadata metadata, const MetadataChange& change, uint32_t mode,
                    std::vector<std::string>& warnings) {
  for (const auto& [name, value] : change.attributes) {
    metadata.attributes.erase(name);
    if (value) metadata.attributes[name] = IsAcl(name) ? LocalAcl(*value, change, warnings) : *value;
  }
  SetMode(metadata, mode);
  if (change.owner) metadata.owner = LocalId(*change.owner, true, change, warnings).value_or(geteuid());
  if (!change.group) return metadata;
  const std::optional<uint32_t> group = LocalId(*change.group, false, change, warnings);
  metadata.group = group.value_or(metadata.group);
  return group ? metadata : WithoutGroupAccess(metadata);
}

bool SetsAcl(const MetadataChange& change) { return change.attributes.contains(kAccessAcl); }

}  // namespace jankbox::ship
