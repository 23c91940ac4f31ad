// The manifest lists what a patch does to a folder; docs/reference/patch-format.md specifies it. Decoding is
// safe on hostile bytes, and returns only a manifest whose paths stay inside the folder and whose references
// are valid.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.h"
#include "base/result.h"
#include "base/units.h"
#include "base/wire.h"

namespace jankbox::ship {

// The folder in which apply stages its results. No patch may name it, at any depth.
inline constexpr char kWorkFolder[] = ".jankbox-ship";

inline constexpr uint64_t kMaxEntries = 1'000'000;
inline constexpr uint64_t kMaxManifestBytes = 256 * kMiB;
inline constexpr uint64_t kMaxLogBytes = 128 * kMiB;
inline constexpr size_t kMaxPathBytes = 4095;

// What lies at a path.
struct Item {
  enum Kind : uint8_t { kAbsent, kFile, kFolder, kLink, kSpecial };

  Kind kind = kAbsent;
  uint32_t mode = 0;
  uint64_t size = 0;    // Only a file has a size.
  std::string content;  // A file's SHA-256, or a link's target.

  bool exists() const { return kind != kAbsent; }
  bool has_metadata() const { return kind == kFile || kind == kFolder; }
  bool HasContentOf(const Item& other) const {
    return kind == other.kind && size == other.size && content == other.content;
  }
  JB_WIRE_FIELDS(kind, mode, size, content)
};

struct Entry {
  // Where the result's content comes from.
  enum Source : uint8_t {
    kUnchanged,  // There is no result: the patch only reads the file, and `after` is unused.
    kNone,       // The result is not a file.
    kPatch,
    kBase,     // The file that was at `from`.
    kEarlier,  // The result at `from`.
    kReplay,   // The working copy with the index `copy`.
  };

  Item before;
  Item after;
  Source source = kUnchanged;
  std::string from;
  uint32_t copy = 0;
  int64_t modified_seconds = 0;
  uint32_t modified_nanos = 0;
  // A MetadataChange. It stays encoded until it is used, since it can decode to many times its size.
  std::string metadata_change;

  bool changes() const { return source != kUnchanged; }
  bool makes_file() const { return source >= kPatch; }
  JB_WIRE_FIELDS(before, after, source, from, copy, modified_seconds, modified_nanos, metadata_change)
};

// A file that the replayed program uses, in the order of replay/log/tracked_files.h.
struct WorkingCopy {
  std::string seed;  // The base file that the copy starts as. Without one, the copy starts empty.
  uint64_t capacity = 0;
  JB_WIRE_FIELDS(seed, capacity)
};

// What replay needs beside the log.
struct Operation {
  std::string executable_sha256;
  std::string executable_inside;  // The executable's path in the shipped folder, if it was there.
  std::vector<WorkingCopy> copies;
};

struct Manifest {
  std::map<std::string, Entry> entries;  // By relative path, so a folder comes before what it holds.
  std::optional<Operation> operation;

  const Entry* Find(const std::string& path) const;
  // Returns the path of the base whose mode, owners and attributes the result at `path` starts from: the same
  // path, or the one that a file was moved from. Returns null for a new file or folder.
  const std::string* PredecessorOf(const std::string& path) const;
  // Returns the size of all that apply writes: results and working copies.
  uint64_t BytesToWrite() const;
};

std::string EncodeManifest(const Manifest& manifest);
Result<Manifest> DecodeManifest(std::string_view bytes);

// Fails unless `path` is relative, has no empty, "." or ".." part, and keeps out of kWorkFolder.
Status CheckPath(std::string_view path);
// Returns an empty string for a path at the top.
std::string FolderOf(std::string_view path);
// Returns the permission bits that a patch may set: never set-user-id, and set-group-id only on a folder.
uint32_t ShippableMode(Item::Kind kind, uint32_t mode);

Error DamagedPatch(std::string_view cause);

// Something about a path that does not reach the replica.
struct Omission {
  std::string path;
  std::string reason;
};

// Returns a line for each of the first few.
std::vector<std::string> OmissionLines(const std::vector<Omission>& omissions);
JsonValue OmissionsJson(const std::vector<Omission>& omissions);

// The counts that pack and apply print.
struct Summary {
  bool by_log = false;
  uint64_t patch_bytes = 0;
  uint64_t result_bytes = 0;
  uint64_t created = 0;
  uint64_t changed = 0;
  uint64_t removed = 0;

  static Summary Of(const Manifest& manifest, uint64_t patch_bytes);

  // Such as "1 changed, 2 removed (6 MiB), as a log of 2 KiB".
  std::string Text() const;
  JsonValue::Members Json() const;
};

}  // namespace jankbox::ship
