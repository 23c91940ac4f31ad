#include "import/ftrace/event_reader.h"

#include <sched.h>
#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "base/text.h"
#include "import/ftrace/trace_fields.h"
#include "import/input/cursor.h"

namespace jankbox::importer {
namespace {

using ReadOutcome = EventReader::Outcome;

std::optional<uint32_t> FieldBelow(std::string_view fields, std::string_view key, int bits) {
  const std::optional<int64_t> value = NumberField(fields, key);
  if (!value || *value < 0 || *value >> bits != 0) return std::nullopt;
  return static_cast<uint32_t>(*value);
}

}  // namespace

ReadOutcome EventReader::ReadSwitch(const TraceLine& line) {
  const std::optional<SwitchFields> change = ParseSwitchFields(line.fields);
  if (!change) return Outcome::kUnreadable;
  thread_table_.OnNamed(*line.time, change->prev);
  thread_table_.OnNamed(*line.time, change->next);
  queue_.Add(*line.time, events::SchedSwitch{change->prev_state, change->prev.tid, change->next.tid, line.cpu,
                                             change->next_priority});
  return Outcome::kUsed;
}

template <bool kIsLate>
ReadOutcome EventReader::ReadWakeup(const TraceLine& line) {
  const std::optional<NamedThread> woken = ParseThreadFields(line.fields);
  if (!woken) return Outcome::kUnreadable;
  thread_table_.OnNamed(*line.time, *woken);
  features_.has_waking |= !kIsLate;
  features_.has_wakeups_without_flags |= line.flags.empty();
  queue_.Add(*line.time, Wakeup{{line.context(), line.tid, woken->tid, line.cpu}, kIsLate});
  return Outcome::kUsed;
}

ReadOutcome EventReader::ReadMarker(const TraceLine& line) {
  if (Cursor cursor(line.fields); cursor.Take("trace_event_clock_sync:")) {
    constexpr int64_t kLatestMilliseconds = (std::numeric_limits<Nanos>::max() - kNever) / kMillisecond;
    const std::optional<int64_t> wall = NumberField(cursor.Rest(), "realtime_ts");
    if (wall && *wall >= 0 && *wall < kLatestMilliseconds && !may_be_cut_) {
      features_.mono_to_real_offset = *wall * kMillisecond - *line.time;
    }
    return Outcome::kUsed;
  }
  // Free text that a person wrote to trace_marker becomes an instant.
  const events::AtraceMarker marker =
      events::ParseAtraceMarker(line.fields)
          .value_or(events::AtraceMarker{.kind = events::MarkerKind::kInstant, .name = line.fields});
  if (marker.kind == events::MarkerKind::kAsyncBegin || marker.kind == events::MarkerKind::kAsyncEnd) {
    return Outcome::kUnused;
  }
  // A counter may be written on behalf of another process.
  if (marker.kind == events::MarkerKind::kBegin) thread_table_.OnListed({.tid = line.tid}, marker.pid);
  const bool is_frame = marker.kind == events::MarkerKind::kBegin && events::IsFrameMarker(marker.name);
  queue_.Add(*line.time, Marker{marker.value, line.tid, marker.kind, is_frame},
             is_frame ? std::string_view() : texts_.MarkerName(marker.name));
  return Outcome::kUsed;
}

// trace-cmd puts the writing function, or its address, before a marker.
ReadOutcome EventReader::ReadPrint(const TraceLine& line) {
  Cursor cursor(line.fields);
  TraceLine marker = line;
  if (cursor.Word().ends_with(':')) marker.fields = cursor.Rest();
  return ReadMarker(marker);
}

template <BlockStage kStage>
ReadOutcome EventReader::ReadBlock(const TraceLine& line) {
  const std::optional<BlockFields> block = ParseBlockFields(line.fields);
  if (!block || (may_be_cut_ && !block->detail)) return Outcome::kUnreadable;
  BlockStep step{
      .event = block->event, .line = line_number_, .tid = line.tid, .cpu = line.cpu, .stage = kStage};
  step.event.time = *line.time;
  if (kStage == BlockStage::kComplete) {
    const int error = ParseNumber<int16_t>(block->detail.value_or("")).value_or(0);
    step.error = static_cast<uint16_t>(std::abs(error));
  } else if (kStage != BlockStage::kRequeue && block->detail) {
    thread_table_.OnNamed(*line.time, {*block->detail, line.tid});
  }
  features_.earliest_block_stage = std::min(features_.earliest_block_stage, kStage);
  queue_.Add(*line.time, step);
  return Outcome::kUsed;
}

template <events::FileOperation kOperation, bool kEnds>
ReadOutcome EventReader::ReadFile(const TraceLine& line) {
  constexpr bool kWrites = kOperation == events::FileOperation::kWrite;
  const auto field_if = [&](bool wanted, std::string_view key) {
    return wanted ? NumberField(line.fields, key) : std::optional<int64_t>(0);
  };
  const std::optional<uint32_t> device = FileDeviceField(line.fields);
  const auto inode = NumberField(line.fields, "ino"), offset = field_if(kWrites, "pos");
  const auto size = field_if(kWrites, "len"), result = field_if(kEnds, kWrites ? "copied" : "ret");
  if (!device || !inode || !offset || !size || !result) return Outcome::kUnreadable;
  (kWrites ? features_.has_write_ends : features_.has_sync_ends) |= kEnds;
  const bool data_only = field_if(!kWrites, "datasync").value_or(0) != 0;
  const events::FileAccess access{
      .operation = data_only ? events::FileOperation::kFdatasync : kOperation,
      .device = *device,
      .inode = static_cast<uint64_t>(*inode),
      .offset = static_cast<uint64_t>(*offset),
      .size = static_cast<uint32_t>(*size),
      .result = static_cast<int32_t>(*result),
      .filesystem = (line.event[0] | 0x20) == 'f' ? events::Filesystem::kF2fs : events::Filesystem::kExt4,
      .tid = line.tid};
  queue_.Add(*line.time, FileStep{access, kEnds});
  return Outcome::kUsed;
}

ReadOutcome EventReader::ReadNewTask(const TraceLine& line) {
  const auto tid = FieldBelow(Cursor(line.fields).Word(), "pid", events::kTidBits);
  const auto name = TextField(line.fields, "comm=", "clone_flags=");
  const auto flags = NumberField(line.fields, "clone_flags", 16);
  if (!tid || !name || !flags) return Outcome::kUnreadable;
  using Fork = ThreadTable::Fork;
  thread_table_.OnFork(*line.time, {*name, *tid}, line.tid,
                       (*flags & CLONE_THREAD) != 0 ? Fork::kThread : Fork::kProcess);
  return Outcome::kUsed;
}

ReadOutcome EventReader::ReadFork(const TraceLine& line) {
  const auto tid = FieldBelow(line.fields, "child_pid", events::kTidBits);
  const auto name = TextField(line.fields, "child_comm=", "child_pid=");
  if (!tid || !name) return Outcome::kUnreadable;
  thread_table_.OnFork(*line.time, {*name, *tid}, line.tid, ThreadTable::Fork::kEither);
  return Outcome::kUsed;
}

ReadOutcome EventReader::ReadRename(const TraceLine& line) {
  const uint32_t tid = FieldBelow(Cursor(line.fields).Word(), "pid", events::kTidBits).value_or(line.tid);
  const auto old_name = TextField(line.fields, "oldcomm=", "newcomm=");
  const auto new_name = TextField(line.fields, "newcomm=", "oom_score_adj=");
  if (!old_name || !new_name) return Outcome::kUnreadable;
  thread_table_.OnNamed(*line.time, {*old_name, tid});
  thread_table_.OnNamed(*line.time, {*new_name, tid});
  return Outcome::kUsed;
}

ReadOutcome EventReader::ReadExit(const TraceLine& line) {
  const std::optional<NamedThread> thread = ParseThreadFields(line.fields);
  if (!thread) return Outcome::kUnreadable;
  thread_table_.OnNamed(*line.time, *thread);
  thread_table_.OnExit(*line.time, thread->tid);
  return Outcome::kUsed;
}

ReadOutcome EventReader::ReadSignal(const TraceLine& line) {
  const auto number = FieldBelow(Cursor(line.fields).Word(), "sig", 8);
  const auto target = FieldBelow(line.fields, "pid", events::kTidBits);
  if (!number || !target) return Outcome::kUnreadable;
  if (!events::RecordedSignal(static_cast<int>(*number))) return Outcome::kUnused;
  const uint32_t sender = line.context() == events::Context::kTask ? line.tid : 0;
  queue_.Add(*line.time, events::SignalSent{static_cast<uint8_t>(*number), sender, *target});
  return Outcome::kUsed;
}

template <bool kBegins, bool kForCgroup>
ReadOutcome EventReader::ReadReclaim(const TraceLine& line) {
  queue_.Add(*line.time, events::ReclaimEdge{kBegins, kForCgroup, line.tid});
  return Outcome::kUsed;
}

ReadOutcome EventReader::ReadFrequency(const TraceLine& line) {
  const auto khz = FieldBelow(line.fields, "state", 32),
             cpu = FieldBelow(line.fields, "cpu_id", events::kCpuBits);
  if (!khz || !cpu) return Outcome::kUnreadable;
  queue_.Add(*line.time, events::CpuClock{events::ClockEvent::kFrequency, static_cast<uint16_t>(*cpu), *khz});
  return Outcome::kUsed;
}

std::span<const EventReader::Type> EventReader::Types() {
  using R = EventReader;
  using enum events::FileOperation;
  static constexpr Type kTypes[] = {
      {"sched", "sched_switch", &R::ReadSwitch},
      {"sched", "sched_waking", &R::ReadWakeup<false>},
      {"sched", "sched_wakeup", &R::ReadWakeup<true>},
      {"ftrace", "tracing_mark_write", &R::ReadMarker},
      {"ftrace", "print", &R::ReadPrint},
      {"ftrace", "0", &R::ReadMarker},  // Where the kernel hides its addresses.
      {"block", "block_getrq", &R::ReadBlock<BlockStage::kGet>},
      {"block", "block_io_start", &R::ReadBlock<BlockStage::kStart>},
      {"block", "block_rq_insert", &R::ReadBlock<BlockStage::kInsert>},
      {"block", "block_rq_issue", &R::ReadBlock<BlockStage::kIssue>},
      {"block", "block_rq_requeue", &R::ReadBlock<BlockStage::kRequeue>},
      {"block", "block_rq_complete", &R::ReadBlock<BlockStage::kComplete>},
      {"ext4", "ext4_da_write_begin", &R::ReadFile<kWrite, false>},
      {"ext4", "ext4_da_write_end", &R::ReadFile<kWrite, true>},
      {"ext4", "ext4_write_begin", &R::ReadFile<kWrite, false>},
      {"ext4", "ext4_write_end", &R::ReadFile<kWrite, true>},
      {"ext4", "ext4_sync_file_enter", &R::ReadFile<kFsync, false>},
      {"ext4", "ext4_sync_file_exit", &R::ReadFile<kFsync, true>},
      {"f2fs", "f2fs_write_begin", &R::ReadFile<kWrite, false>},
      {"f2fs", "f2fs_write_end", &R::ReadFile<kWrite, true>},
      {"f2fs", "f2fs_sync_file_enter", &R::ReadFile<kFsync, false>},
      {"f2fs", "f2fs_sync_file_exit", &R::ReadFile<kFsync, true>},
      {"task", "task_newtask", &R::ReadNewTask},
      {"task", "task_rename", &R::ReadRename},
      {"sched", "sched_process_fork", &R::ReadFork},
      {"sched", "sched_process_exit", &R::ReadExit},
      {"signal", "signal_generate", &R::ReadSignal},
      {"vmscan", "mm_vmscan_direct_reclaim_begin", &R::ReadReclaim<true, false>},
      {"vmscan", "mm_vmscan_direct_reclaim_end", &R::ReadReclaim<false, false>},
      {"vmscan", "mm_vmscan_memcg_reclaim_begin", &R::ReadReclaim<true, true>},
      {"vmscan", "mm_vmscan_memcg_reclaim_end", &R::ReadReclaim<false, true>},
      {"power", "cpu_frequency", &R::ReadFrequency},
  };
  return kTypes;
}

const EventReader::Type* EventReader::FindType(std::string_view name) {
  // Link-time optimization renames functions, as in "tracing_mark_write.llvm.123".
  name = name.substr(0, name.find('.'));
  for (const Type& type : Types()) {
    if (type.name.size() == name.size() && strncasecmp(type.name.data(), name.data(), name.size()) == 0)
      return &type;
  }
  return nullptr;
}

ReadOutcome EventReader::Read(const TraceLine& line, uint64_t line_number, bool may_be_cut) {
  line_number_ = line_number;
  may_be_cut_ = may_be_cut;
  thread_table_.OnRunning(*line.time, {line.thread_name, line.tid}, line.pid);
  const Type* type = FindType(line.event);
  if (type == nullptr) return Outcome::kUnused;
  seen_[static_cast<size_t>(type - Types().data())] = true;
  return (this->*type->read)(line);
}

std::vector<std::string> EventReader::EventNames() const {
  std::vector<std::string> names;
  for (size_t index = 0; index < seen_.size(); ++index) {
    const Type& type = Types()[index];
    const std::string name = type.group == "ftrace" ? "ftrace/print" : Format("{}/{}", type.group, type.name);
    if (seen_[index] && (names.empty() || names.back() != name)) names.push_back(name);
  }
  return names;
}

}  // namespace jankbox::importer
