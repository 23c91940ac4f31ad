#include "import/iotracer/session_rows.h"

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/text.h"
#include "import/ftrace/task_rows.h"
#include "import/iotracer/cells.h"
#include "import/iotracer/session_row.h"

namespace jankbox::importer {
namespace {

size_t PlaceOf(const bundle::StreamSchema& stream, std::string_view name) {
  const auto found = std::find_if(stream.columns.begin(), stream.columns.end(),
                                  [&](const bundle::ColumnSchema& column) { return column.name == name; });
  return static_cast<size_t>(found - stream.columns.begin());
}

// Tells an id that is certainly new, in bounded memory. Tracers count up, but write in the order of
// completion.
class RequestIds {
 public:
  bool IsNew(uint64_t id) {
    uint64_t& above_highest = slots_[id % slots_.size()];
    if (id < above_highest || id == UINT64_MAX) return false;
    above_highest = id + 1;
    return true;
  }

 private:
  std::vector<uint64_t> slots_ = std::vector<uint64_t>(262139);  // A prime, for ids that have a stride.
};

class SessionRows {
 public:
  SessionRows(const SessionClock::Settled& clock, BundleDraft& draft) : clock_(clock), draft_(draft) {
    for (const bundle::StreamSchema* stream : SessionStreams()) {
      std::vector<CellKind>& kinds = kinds_.emplace_back();
      for (const bundle::ColumnSchema& column : stream->columns)
        kinds.push_back(KindOfColumn(*stream, column.name));
    }
  }

  Status Write(Nanos key, std::string_view record) {
    const Nanos mono = key - clock_.origin;
    const size_t index = DecodeRow(record, cells_);
    const bundle::StreamSchema& stream = *SessionStreams()[index];
    if (&stream == &bundle::kDsStream) NoteRequest(mono);
    if (&stream == &bundle::kKernelLossStream) {
      draft_.AddGap(ParseNumber<Nanos>(cells_[PlaceOf(stream, "since_mono_ns")]).value_or(0), mono);
    }
    bundle::StreamWriter& row = draft_.Stream(stream);
    for (size_t column = 0; column < cells_.size(); ++column) {
      const std::string_view cell = cells_[column];
      if (kinds_[index][column] == CellKind::kRowTime) {
        row.WallTime(mono);
      } else if (kinds_[index][column] == CellKind::kDateTime && !cell.empty()) {
        const Nanos wall = ParseNumber<Nanos>(cell.substr(cell.starts_with('Z'))).value_or(0);
        row.Word(dates_.Text(cell.starts_with('Z') ? wall : wall - clock_.zone));
      } else {
        row.Text(cell);
      }
    }
    row.EndRow(mono);
    return draft_.Relieve();
  }

 private:
  void NoteRequest(Nanos mono) {
    if (const auto id = ParseNumber<uint64_t>(cells_[id_]); id && !ids_.IsNew(*id)) {
      cells_[id_] = {};
      ++draft_.manifest().lost["repeated_request_ids"];
    }
    const auto id_at = [&](size_t place) { return ParseNumber<uint32_t>(cells_[place]).value_or(0); };
    const uint32_t pid = id_at(pid_), tid = id_at(tid_) != 0 ? id_at(tid_) : pid;
    NoteTask({tid, pid, id_at(ppid_), cells_[command_]}, mono);
    // A verdict names a process by its main thread, which may submit nothing itself.
    if (!names_.contains(pid)) NoteTask({pid, pid, id_at(ppid_), cells_[command_]}, mono);
    const auto latency = static_cast<Nanos>(ReadScaled(cells_[latency_], 3, ',').value_or(0)) * kMicrosecond;
    if (draft_.glitches().IsSlow(latency)) {
      draft_.glitches().AddSlowRequest(std::string(cells_[device_]), mono, latency, pid, tid);
    }
  }

  // A session has no `task` stream, and verdicts need one.
  void NoteTask(const bundle::RowTask& task, Nanos mono) {
    if (task.tid == 0 || task.name.empty()) return;
    if (names_.size() >= ThreadCensus::kMaxThreads) names_.clear();
    const size_t name = std::hash<std::string_view>()(task.name);
    const auto [known, is_new] = names_.try_emplace(task.tid, name);
    if (!is_new && std::exchange(known->second, name) == name) return;
    WriteTaskRow(draft_.Stream(bundle::kTaskStream), is_new ? "alive" : "rename", task,
                 LooksLikeKernelThread(task.name), 0, mono);
  }

  const SessionClock::Settled& clock_;
  BundleDraft& draft_;
  std::vector<std::vector<CellKind>> kinds_;  // By stream and column.
  const size_t id_ = PlaceOf(bundle::kDsStream, "request_id"), pid_ = PlaceOf(bundle::kDsStream, "pid");
  const size_t tid_ = PlaceOf(bundle::kDsStream, "tid"), ppid_ = PlaceOf(bundle::kDsStream, "ppid");
  const size_t command_ = PlaceOf(bundle::kDsStream, "command"),
               device_ = PlaceOf(bundle::kDsStream, "device");
  const size_t latency_ = PlaceOf(bundle::kDsStream, "latency_ms");
  std::vector<std::string_view> cells_;
  bundle::WallTimeFormatter dates_;
  RequestIds ids_;
  std::unordered_map<uint32_t, size_t> names_;  // Each thread's name, hashed.
};

}  // namespace

Status WriteSessionRows(TimeSorter& rows, const SessionClock::Settled& clock, BundleDraft& draft) {
  SessionRows writer(clock, draft);
  return rows.Drain([&](Nanos key, std::string_view record) { return writer.Write(key, record); });
}

}  // namespace jankbox::importer
