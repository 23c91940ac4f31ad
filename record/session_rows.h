// Turns the sources' records into a session's rows as they are written, while the tables that they refer
// to still hold their threads and text.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <unordered_map>

#include "agent/sources/record_sink.h"
#include "agent/sources/task_table.h"
#include "bundle/privacy/anonymizer.h"
#include "bundle/streams/record_rows.h"
#include "record/file_walk.h"
#include "record/session_streams.h"

namespace jankbox::record {

class SessionRows : public agent::RecordListener {
 public:
  // All that it is given by reference must outlive it.
  SessionRows(SessionStreams& streams, bundle::Anonymizer& anonymizer, events::Counts& lost)
      : streams_(streams), anonymizer_(anonymizer), lost_(lost) {}
  // Call this before the first record.
  void Attach(agent::TaskTable& tasks, const agent::TextTable& texts);

  void OnRecord(const uint64_t* words, Nanos time) override;
  void WriteFile(const WalkedFile& file, Nanos walk_began, Nanos mono_to_real_offset);

  // The first sweep of /proc to begin at `time` or later gets rows. Others get none.
  void WantProcessesFrom(Nanos time) { processes_wanted_from_ = time; }
  bool awaits_processes() const { return processes_wanted_from_ != kNever; }

 private:
  struct ExitedTask {
    events::TaskIdentity identity;
    events::Text name;
    Nanos exited_at = 0;
  };

  void Write(const events::RequestDone& request, Nanos time);
  void Write(const events::RequestPending& request, Nanos time);
  void Write(const events::FileAccess& access, Nanos time);
  void Write(const events::ProcessSample& sample, Nanos time);
  void Write(const events::KernelLoss& loss, Nanos time);
  void Write(const events::TaskExit& exit, Nanos time);
  void Write(const auto& /*record*/, Nanos /*time*/) {}

  const ExitedTask* FindExited(uint32_t tid) const;
  // The results of both are valid until the next record.
  bundle::RowTask TaskAt(uint32_t tid, Nanos time);
  std::string_view TextOf(events::TextId id, const events::Text* raw = nullptr);

  SessionStreams& streams_;
  bundle::Anonymizer& anonymizer_;
  events::Counts& lost_;
  agent::TaskTable* tasks_ = nullptr;
  const agent::TextTable* texts_ = nullptr;
  std::unordered_map<events::TextId, std::string> anonymized_texts_;
  // A request can outlive its thread. When the first of these maps is full, it replaces the second.
  std::array<std::unordered_map<uint32_t, ExitedTask>, 2> exited_;
  // This is fixed at the start, like the wall clock's offset, so that a suspend does not move creation times.
  const Nanos mono_to_boot_offset_ = BootNow() - MonoNow();
  Nanos processes_wanted_from_ = kNever;
  Nanos written_sweep_ = -1;
  uint64_t requests_ = 0;
};

}  // namespace jankbox::record
