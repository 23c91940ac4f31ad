#include "replay/ship/manifest.h"

#include <algorithm>
#include <climits>
#include <vector>

#include "base/text.h"
#include "replay/log/tracked_files.h"
#include "replay/ship/metadata.h"

namespace jankbox::ship {
namespace {

constexpr size_t kSha256Bytes = 32;
// Small enough that kMaxEntries of them add up without overflow.
constexpr uint64_t kMaxFileBytes = uint64_t{1} << 43;

bool IsWellFormed(const Item& item) {
  if (item.kind > Item::kSpecial || item.mode != ShippableMode(item.kind, item.mode)) return false;
  if (item.kind == Item::kFile) return item.size <= kMaxFileBytes && item.content.size() == kSha256Bytes;
  if (item.size != 0) return false;
  if (item.kind != Item::kLink) return item.content.empty();
  return !item.content.empty() && item.content.size() <= kMaxPathBytes &&
         item.content.find('\0') == std::string::npos;
}

bool IsWellFormed(const Entry& entry) {
  if (!IsWellFormed(entry.before) || !IsWellFormed(entry.after) || entry.source > Entry::kReplay)
    return false;
  if (!entry.metadata_change.empty() && !(entry.after.has_metadata() && DecodeChange(entry.metadata_change)))
    return false;
  if (!entry.changes()) return entry.before.kind == Item::kFile && !entry.after.exists();
  return entry.after.kind != Item::kSpecial && entry.makes_file() == (entry.after.kind == Item::kFile) &&
         (entry.before.exists() || entry.after.exists()) && entry.modified_nanos < kSecond;
}

// A patch that made a link, and then a file beneath it, would write wherever the link points.
bool FitsItsFolder(const Manifest& manifest, const std::string& path, const Entry& entry) {
  const Entry* folder = manifest.Find(FolderOf(path));
  if (folder == nullptr) return true;
  const bool remains = !entry.changes() || entry.after.exists();
  return (!entry.before.exists() || folder->before.kind == Item::kFolder) &&
         (!remains || folder->after.kind == Item::kFolder);
}

bool HasItsSource(const Manifest& manifest, const std::string& path, const Entry& entry) {
  const Entry* other = manifest.Find(entry.from);
  switch (entry.source) {
    case Entry::kBase:
      return other != nullptr && other->before.HasContentOf(entry.after);
    case Entry::kEarlier:
      return other != nullptr && entry.from < path && other->after.HasContentOf(entry.after);
    case Entry::kReplay:
      return manifest.operation && entry.copy < manifest.operation->copies.size() &&
             entry.after.size <= manifest.operation->copies[entry.copy].capacity;
    default:
      return true;
  }
}

Status DecodeEntries(wire::Decoder& in, Manifest& manifest) {
  uint64_t count = 0;
  if (!in.Get(count) || count > kMaxEntries) return DamagedPatch("it lists too many paths");
  for (; count > 0; --count) {
    std::string path;
    Entry entry;
    if (!in.Get(path) || !in.Get(entry)) return DamagedPatch("its list of paths is cut short");
    JB_TRY(CheckPath(path));
    if (!manifest.entries.empty() && path <= manifest.entries.rbegin()->first)
      return DamagedPatch(Format("it lists {} twice or out of order", Quoted(path)));
    if (!IsWellFormed(entry)) return DamagedPatch(Format("its entry for {} is malformed", Quoted(path)));
    manifest.entries.emplace_hint(manifest.entries.end(), std::move(path), std::move(entry));
  }
  return {};
}

Result<Operation> DecodeOperation(wire::Decoder& in, const Manifest& manifest) {
  const auto base_file = [&](const std::string& path) {
    const Entry* entry = manifest.Find(path);
    return entry != nullptr && entry->before.kind == Item::kFile ? &entry->before : nullptr;
  };
  Operation operation;
  uint64_t count = 0;
  if (!in.Get(operation.executable_sha256) || operation.executable_sha256.size() != kSha256Bytes ||
      !in.Get(operation.executable_inside) || !in.Get(count) || count > replay::kMaxTrackedFiles ||
      (!operation.executable_inside.empty() && base_file(operation.executable_inside) == nullptr)) {
    return DamagedPatch("its description of the command is malformed");
  }
  operation.copies.resize(static_cast<size_t>(count));
  for (WorkingCopy& copy : operation.copies) {
    if (!in.Get(copy) || copy.capacity > kMaxFileBytes) return DamagedPatch("a working copy is malformed");
    const Item* seed = base_file(copy.seed);
    if (!copy.seed.empty() && (seed == nullptr || seed->size > copy.capacity))
      return DamagedPatch(Format("it reads {}, which is not among its base files", Quoted(copy.seed)));
  }
  return operation;
}

}  // namespace

const Entry* Manifest::Find(const std::string& path) const {
  const auto found = entries.find(path);
  return found != entries.end() ? &found->second : nullptr;
}

const std::string* Manifest::PredecessorOf(const std::string& path) const {
  const auto& [own_path, entry] = *entries.find(path);
  if (entry.before.kind == entry.after.kind) return &own_path;
  const Entry* source = entry.source == Entry::kBase ? Find(entry.from) : nullptr;
  const bool was_moved =
      source != nullptr && source->changes() && !source->after.HasContentOf(source->before);
  return was_moved ? &entry.from : nullptr;
}

uint64_t Manifest::BytesToWrite() const {
  uint64_t bytes = 0;
  for (const auto& [path, entry] : entries) bytes += entry.after.size;
  if (!operation) return bytes;
  for (const WorkingCopy& copy : operation->copies) bytes += copy.capacity;
  return bytes;
}

std::string EncodeManifest(const Manifest& manifest) {
  wire::Encoder out;
  out.Put(manifest.entries);
  out.Put(manifest.operation.has_value());
  if (manifest.operation) {
    out.Put(manifest.operation->executable_sha256);
    out.Put(manifest.operation->executable_inside);
    out.Put(manifest.operation->copies);
  }
  return std::move(out).Take();
}

// Lists are read item by item, and within limits, because one byte of a manifest can decode to a whole
// struct.
Result<Manifest> DecodeManifest(std::string_view bytes) {
  wire::Decoder in(bytes);
  Manifest manifest;
  JB_TRY(DecodeEntries(in, manifest));
  bool has_operation = false;
  if (!in.Get(has_operation)) return DamagedPatch("its manifest is cut short");
  if (has_operation) manifest.operation = JB_TRY(DecodeOperation(in, manifest));
  if (!in.done()) return DamagedPatch("its manifest goes on past its end");
  for (const auto& [path, entry] : manifest.entries) {
    if (!FitsItsFolder(manifest, path, entry))
      return Fail("the patch puts {} beneath what is not a folder, which could lead outside the replica",
                  Quoted(path));
    if (!HasItsSource(manifest, path, entry))
      return DamagedPatch(Format("it has no content for {}", Quoted(path)));
  }
  return manifest;
}

Status CheckPath(std::string_view path) {
  if (path.size() > kMaxPathBytes) return DamagedPatch(Format("the path {} is too long", Quoted(path)));
  for (const std::string_view part : Split(path, '/')) {
    if (path.starts_with('/') || part == "..")
      return Fail("the patch names {}, which is outside the replica", Quoted(path));
    if (part == kWorkFolder) return Fail("the patch names {}, which is apply's own folder", Quoted(path));
    if (part.empty() || part == "." || part.size() > NAME_MAX || part.find('\0') != std::string_view::npos)
      return DamagedPatch(Format("the path {} is malformed", Quoted(path)));
  }
  return {};
}

std::string FolderOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return std::string(path.substr(0, slash == std::string_view::npos ? 0 : slash));
}

uint32_t ShippableMode(Item::Kind kind, uint32_t mode) {
  return mode & (kind == Item::kFolder ? 03777 : kind == Item::kFile ? 01777 : 0);
}

Error DamagedPatch(std::string_view cause) { return Fail("the patch is damaged: {}; copy it again", cause); }

std::vector<std::string> OmissionLines(const std::vector<Omission>& omissions) {
  constexpr size_t kMaxShown = 10;
  std::vector<std::string> lines;
  for (size_t at = 0; at < std::min(omissions.size(), kMaxShown); ++at)
    lines.push_back(
        Format("{} cannot be shipped as it is: {}", Quoted(omissions[at].path), omissions[at].reason));
  if (omissions.size() > kMaxShown)
    lines.push_back(Format("nor can {} more; --json lists them", omissions.size() - kMaxShown));
  return lines;
}

JsonValue OmissionsJson(const std::vector<Omission>& omissions) {
  std::vector<JsonValue> items;
  items.reserve(omissions.size());
  for (const Omission& omission : omissions)
    items.push_back(JsonValue::Object({{"path", omission.path}, {"reason", omission.reason}}));
  return JsonValue::Array(items);
}

Summary Summary::Of(const Manifest& manifest, uint64_t patch_bytes) {
  Summary summary{.by_log = manifest.operation.has_value(), .patch_bytes = patch_bytes};
  for (const auto& [path, entry] : manifest.entries) {
    if (!entry.changes()) continue;
    summary.result_bytes += entry.after.size;
    ++(!entry.before.exists() ? summary.created : entry.after.exists() ? summary.changed : summary.removed);
  }
  return summary;
}

std::string Summary::Text() const {
  std::vector<std::string> counts;
  if (created > 0) counts.push_back(Format("{} created", created));
  if (changed > 0) counts.push_back(Format("{} changed", changed));
  if (removed > 0) counts.push_back(Format("{} removed", removed));
  if (counts.empty()) return "no change";
  return Format("{} ({} of results), as {} in a patch of {}", Join(counts, ", "), FormatSize(result_bytes),
                by_log ? "the log" : "the files", FormatSize(patch_bytes));
}

JsonValue::Members Summary::Json() const {
  return {{"method", std::string(by_log ? "log" : "files")},
          {"patch_bytes", patch_bytes},
          {"result_bytes", result_bytes},
          {"created", created},
          {"changed", changed},
          {"removed", removed}};
}

}  // namespace jankbox::ship
