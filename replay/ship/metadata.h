// The owner, group, mode, ACLs and extended attributes of a file or folder: how they are read and written,
// and how a patch describes what its command did to them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/wire.h"

namespace jankbox::ship {

// By name. ACLs are among them, as the kernel encodes them.
using Attributes = std::map<std::string, std::string>;

// With an ACL, the group's bits of the mode are the ACL's mask. A mode that is copied without its ACL
// therefore gives the whole group what was meant for named users.
struct Metadata {
  uint32_t owner = 0;
  uint32_t group = 0;
  uint32_t mode = 0;
  Attributes attributes;

  bool operator==(const Metadata&) const = default;
  JB_WIRE_FIELDS(owner, group, mode, attributes)
};

// A patch is not signed, so it may set only ACLs and attributes in the `user` namespace. The others grant
// capabilities, or are trusted by the kernel or a security module.
bool IsShippableAttribute(std::string_view name);

// Reads `name` in the folder `parent`, and follows no link.
Result<Attributes> ReadAttributes(int parent, const std::string& name);

// Makes an open file or folder match `wanted`. Where the group cannot be given or the file system lacks
// attributes, it gives less access than was wanted, never more, and returns a sentence for each such case.
Result<std::vector<std::string>> WriteMetadata(int fd, Metadata wanted);

// Returns whether WriteMetadata can leave `mode` when it is given `wanted`.
bool CanResultIn(const Metadata& wanted, uint32_t mode);

// Returns what the kernel would give to something that this process made in `folder` with `mode`.
Metadata InheritedMetadata(const Metadata& folder, bool is_folder, uint32_t mode);

// What a command did to one path, apart from its content and mode.
struct MetadataChange {
  // Stands for whoever runs pack, and then for whoever runs apply.
  static constexpr uint32_t kCaller = UINT32_MAX;

  std::optional<uint32_t> owner;
  std::optional<uint32_t> group;
  std::map<std::string, std::optional<std::string>> attributes;  // One without a value was removed.
  // The names of the ids that appear above, in ACLs too. An id without a name is the same on every machine.
  std::map<uint32_t, std::string> user_names;
  std::map<uint32_t, std::string> group_names;

  bool empty() const { return !owner && !group && attributes.empty(); }
  JB_WIRE_FIELDS(owner, group, attributes, user_names, group_names)
};

// Both add to `left_out` a sentence for each attribute that no patch may set.
MetadataChange ChangeBetween(const Metadata& before, const Metadata& after,
                             std::vector<std::string>& left_out);
MetadataChange ChangeForNewPath(const Metadata& folder, const Metadata& made, bool is_folder,
                                std::vector<std::string>& left_out);

inline constexpr size_t kMaxMetadataBytes = 1 << 20;

// An empty change is an empty string.
std::string EncodeChange(const MetadataChange& change);
// This is safe on hostile bytes, and refuses an attribute that is not shippable.
std::optional<MetadataChange> DecodeChange(const std::string& bytes);

// Sets the mode last, as chmod would. A user or group that this machine lacks gets no access, and adds a
// sentence to `warnings`.
Metadata WithChange(Metadata metadata, const MetadataChange& change, uint32_t mode,
                    std::vector<std::string>& warnings);

// Returns whether `change` decides the access ACL, so that a folder's default ACL does not.
bool SetsAcl(const MetadataChange& change);

}  // namespace jankbox::ship
