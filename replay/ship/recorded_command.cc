#include "replay/ship/recorded_command.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "replay/ship/rerun.h"

namespace jankbox::ship {
namespace {

using replay::FileId;
using replay::FileTable;

std::map<FileId, std::string> BaseFilesOf(const Snapshot& snapshot) {
  std::map<FileId, std::string> files;
  for (const auto& [path, node] : snapshot.nodes) {
    if (node.item.kind == Item::kFile && node.why_not_shippable.empty()) files.emplace(node.id(), path);
  }
  return files;
}

// Returns `path` relative to the tree, or an empty string if it is outside.
std::string PathInside(const Tree& tree, const std::string& path) {
  char real[PATH_MAX];
  const std::string resolved = realpath(path.c_str(), real) != nullptr ? real : path;
  const std::string top = tree.path() == "/" ? "/" : tree.path() + "/";
  return resolved.starts_with(top) ? resolved.substr(top.size()) : "";
}

Result<replay::Log> ReadRecordedLog(int fd) {
  Result<std::string> bytes = ReadAll(fd, kMaxLogBytes);
  if (!bytes) return bytes.error().In("its log");
  return replay::Log::Parse(std::move(*bytes));
}

}  // namespace

Result<RecordedCommand> RecordedCommand::Run(replay::RecordOptions options, const Tree& tree,
                                             const Snapshot& before) {
  RecordedCommand recorded(tree, before);
  const std::map<FileId, std::string> base = BaseFilesOf(before);
  const size_t size = sizeof(FileTable) + base.size() * sizeof(FileId);
  const Fd table_file = JB_TRY(MakeFixedMemoryFile("jankbox-file-table", size));
  recorded.table_ = JB_TRY(Mapping::ReadWrite(table_file.get(), size));
  recorded.contents_ = JB_TRY(MakeUnnamedFile());
  auto& table = *reinterpret_cast<FileTable*>(recorded.table_.data());
  replay::ProcFdPath(recorded.contents_.get()).copy(table.contents_path, sizeof table.contents_path - 1);
  for (const auto& [id, path] : base) reinterpret_cast<FileId*>(&table + 1)[table.base_count++] = id;

  // The log is kept in memory, so that a full disk cannot lose the patch of a command that has run.
  const Fd log_file = JB_TRY(MakeMemoryFile("jankbox-ship-log"));
  options.log_path = Format("/proc/self/fd/{}", log_file.get());
  options.file_table = table_file.get();
  const Nanos began = MonoNow();
  const replay::Recording recording = JB_TRY(replay::RecordProgram(options));
  recorded.duration_ = MonoNow() - began;
  recorded.ending_ = recording.ending;
  recorded.log_ = recording.why_not_replayable.empty() ? ReadRecordedLog(log_file.get())
                                                       : Error{recording.why_not_replayable};
  return recorded;
}

Result<Manifest> RecordedCommand::AddOperation(Manifest manifest, const Snapshot& after) const {
  std::vector<WorkingCopy>& copies = manifest.operation.emplace(Operation()).copies;
  copies.resize(static_cast<size_t>(std::min<uint64_t>(table().count, replay::kMaxTrackedFiles)));
  std::map<FileId, uint32_t> index_of;
  for (uint32_t index = 0; index < copies.size(); ++index) {
    const replay::TrackedFile& file = table().files[index];
    index_of.emplace(file.id, index);
    if (file.was_read != 0) copies[index].capacity = file.capacity;
  }
  for (auto& [path, entry] : manifest.entries) {
    if (entry.source != Entry::kPatch || entry.after.size == 0) continue;
    const auto tracked = index_of.find(after.nodes.at(path).id());
    if (tracked == index_of.end()) continue;
    entry.source = Entry::kReplay;
    entry.copy = tracked->second;
    copies[entry.copy].capacity = std::max(table().files[entry.copy].capacity, entry.after.size);
  }
  JB_TRY(AddSeeds(manifest));
  JB_TRY(AddExecutable(manifest));
  return manifest;
}

ByteSource RecordedCommand::SavedContent(size_t index) const {
  return SourceOf(contents_.get(), table().files[index].start, table().files[index].first_size);
}

Status RecordedCommand::AddSeeds(Manifest& manifest) const {
  const std::map<FileId, std::string> base = BaseFilesOf(before_);
  std::vector<WorkingCopy>& copies = manifest.operation->copies;
  for (size_t index = 0; index < copies.size(); ++index) {
    const replay::TrackedFile& file = table().files[index];
    if (copies[index].capacity == 0 || file.first_size == 0) continue;
    const auto found = base.find(file.id);
    if (found == base.end()) return Fail("the program wrote over the shim's table of files");
    const std::string& path = copies[index].seed = found->second;
    if (JB_TRY(CopyAndHash(SavedContent(index))) != before_.nodes.at(path).item.content)
      return Fail("{} changed in a way that the log does not hold", Quoted(path));
    RequireBaseFile(before_, path, manifest);
  }
  return {};
}

Status RecordedCommand::AddExecutable(Manifest& manifest) const {
  const replay::Program& program = log_->program();
  // The trial replay would find a library in the shipped folder, but the replica's machine would not.
  for (const std::string& library : program.libraries) {
    const bool is_path = library.find('/') != std::string::npos;
    const std::string inside = is_path ? PathInside(tree_, AbsolutePath(library, program.folder)) : "";
    if (!inside.empty())
      return Fail("the program loaded the library {} from the shipped folder", Quoted(inside));
  }
  Operation& operation = *manifest.operation;
  operation.executable_sha256 = JB_TRY(HashExecutable(program.path));
  operation.executable_inside = PathInside(tree_, program.path);
  if (operation.executable_inside.empty()) return {};
  const Node* old = before_.Find(operation.executable_inside);
  if (old == nullptr || old->item.content != operation.executable_sha256)
    return Fail("the program's executable changed during the run");
  RequireBaseFile(before_, operation.executable_inside, manifest);
  return {};
}

Result<size_t> RecordedCommand::TrialReplay(Manifest& manifest, std::function<bool()> keep_going) const {
  RerunOptions options{.keep_going = std::move(keep_going)};
  // A replay that takes far longer than the run did has stalled.
  options.time_limit = std::min(options.time_limit, kMinute + 10 * duration_);
  if (!manifest.operation->executable_inside.empty()) options.executable = log_->program().path;
  const auto read_seed = [&](size_t index, const ByteSink& sink) {
    return CopyBytes(SavedContent(index), sink);
  };
  const WorkingCopies copies =
      JB_TRY(WorkingCopies::Rerun(manifest, *log_, read_seed, JB_TRY(MakeUnnamedFile()), options));
  size_t wrong = 0;
  for (auto& [path, entry] : manifest.entries) {
    if (entry.source != Entry::kReplay || JB_TRY(CopyAndHash(copies.ResultOf(entry))) == entry.after.content)
      continue;
    entry.source = Entry::kPatch;
    ++wrong;
  }
  return wrong;
}

}  // namespace jankbox::ship
