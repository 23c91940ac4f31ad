#include "record/session_rows.h"

#include "bundle/pack/window_texts.h"
#include "events/record_codec.h"

namespace jankbox::record {
namespace {

constexpr size_t kMaxAnonymizedTexts = 4096;
constexpr size_t kMaxExitedTasks = 8192;

}  // namespace

void SessionRows::Attach(agent::TaskTable& tasks, const agent::TextTable& texts) {
  tasks_ = &tasks;
  texts_ = &texts;
}

void SessionRows::OnRecord(const uint64_t* words, Nanos time) {
  if (anonymized_texts_.size() >= kMaxAnonymizedTexts) anonymized_texts_.clear();
  events::Visit(words, [&](const auto& record) { Write(record, time); });
}

std::string_view SessionRows::TextOf(events::TextId id, const events::Text* raw) {
  if (id == 0) return {};
  if (const auto known = anonymized_texts_.find(id); known != anonymized_texts_.end()) return known->second;
  if (raw == nullptr) raw = texts_->Find(id);
  if (raw != nullptr) return anonymized_texts_[id] = bundle::AnonymizeText(*raw, anonymizer_);
  ++lost_["unknown_names"];
  return {};
}

const SessionRows::ExitedTask* SessionRows::FindExited(uint32_t tid) const {
  for (const auto& generation : exited_) {
    if (const auto found = generation.find(tid); found != generation.end()) return &found->second;
  }
  return nullptr;
}

bundle::RowTask SessionRows::TaskAt(uint32_t tid, Nanos time) {
  if (tid == 0) return {};
  const events::TaskIdentity live = tasks_->IdentityOf(tid);
  // The I/O belongs to an exited thread if it began before the exit, even if the id has been reused since. A
  // thread's last I/O can also come after its exit event.
  const ExitedTask* gone = FindExited(tid);
  if (gone != nullptr && (gone->exited_at >= time || (live.pid == 0 && time - gone->exited_at < kMinute)))
    return {tid, gone->identity.pid, gone->identity.ppid, TextOf(gone->identity.name, &gone->name)};
  return {tid, live.pid, live.ppid, TextOf(live.name)};
}

void SessionRows::Write(const events::TaskExit& exit, Nanos time) {
  if (exited_[0].size() >= kMaxExitedTasks) exited_[1] = std::exchange(exited_[0], {});
  const events::Text* name = texts_->Find(exit.task.name);
  exited_[0][exit.task.tid] = {exit.task, name != nullptr ? *name : events::Text(), time};
}

void SessionRows::Write(const events::RequestDone& request, Nanos time) {
  bundle::DsRow row =
      bundle::RowOf(request, TaskAt(request.submitter_tid, bundle::SubmittedAt(request, time)));
  row.request_id = ++requests_;
  time = streams_.Write(row, time);
  if (request.error != 0) streams_.Write(bundle::DsErrorRow{row.request_id, request.error}, time);
}

void SessionRows::Write(const events::RequestPending& request, Nanos time) {
  const bundle::RowTask submitter = TaskAt(request.submitter_tid, bundle::SubmittedAt(request, time));
  streams_.Write(bundle::DsPendingRow{bundle::RowOf(request, submitter)}, time);
}

void SessionRows::Write(const events::FileAccess& access, Nanos time) {
  const std::string_view path = TextOf(access.path);
  streams_.Write(bundle::RowOf(access, TaskAt(access.tid, bundle::StartOf(time, access.duration)), path),
                 time);
}

void SessionRows::Write(const events::ProcessSample& sample, Nanos time) {
  if (time >= processes_wanted_from_) {
    written_sweep_ = time;
    processes_wanted_from_ = kNever;
  }
  if (time != written_sweep_) return;
  streams_.Write(
      bundle::RowOf(sample, TextOf(sample.name), TextOf(sample.command_line), mono_to_boot_offset_), time);
}

void SessionRows::Write(const events::KernelLoss& loss, Nanos time) {
  streams_.Write(bundle::KernelLossRow{loss.cpu, loss.events, std::min(loss.since, time)}, time);
  lost_["kernel_events"] += loss.events;
  streams_.NoteGap(loss.since, time, bundle::kKernelGap);
}

void SessionRows::WriteFile(const WalkedFile& file, Nanos walk_began, Nanos mono_to_real_offset) {
  const auto date = [&](std::optional<Nanos> wall) {
    return wall ? bundle::Formatted{*wall - mono_to_real_offset} : bundle::Formatted();
  };
  const std::string path = anonymizer_.Path(file.path);
  streams_.Write(bundle::FilesystemSnapshotRow{.file_path = path,
                                               .size = file.size,
                                               .creation_time = date(file.changed),
                                               .modification_time = date(file.modified),
                                               .access_time = date(file.accessed)},
                 walk_began);
}

}  // namespace jankbox::record
