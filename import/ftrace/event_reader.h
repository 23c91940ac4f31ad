// The first pass over a text trace, for lines that hold an event: reads their fields into the queue.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "import/ftrace/thread_table.h"
#include "import/ftrace/trace_events.h"
#include "import/ftrace/trace_line.h"
#include "import/output/text_anonymizer.h"

namespace jankbox::importer {

// What the second pass needs to know of the whole trace.
struct TraceFeatures {
  BlockStage earliest_block_stage = BlockStage::kIssue;
  bool has_waking = false;
  bool has_write_ends = false;
  bool has_sync_ends = false;
  bool has_wakeups_without_flags = false;
  std::optional<Nanos> mono_to_real_offset;
};

class EventReader {
 public:
  enum class Outcome { kUsed, kUnused, kUnreadable };

  EventReader(TextAnonymizer& texts, ThreadTable& threads, EventQueue& queue)
      : texts_(texts), thread_table_(threads), queue_(queue), seen_(Types().size()) {}

  // `line` must have a time. `may_be_cut` is true for a last line with no line end.
  Outcome Read(const TraceLine& line, uint64_t line_number, bool may_be_cut);

  const TraceFeatures& features() const { return features_; }
  // Returns the supported events that the trace has had, such as "sched/sched_switch".
  std::vector<std::string> EventNames() const;

 private:
  struct Type {
    std::string_view group;
    std::string_view name;
    Outcome (EventReader::*read)(const TraceLine&);
  };
  static std::span<const Type> Types();
  static const Type* FindType(std::string_view name);

  Outcome ReadSwitch(const TraceLine& line);
  template <bool kIsLate>
  Outcome ReadWakeup(const TraceLine& line);
  Outcome ReadMarker(const TraceLine& line);
  Outcome ReadPrint(const TraceLine& line);
  template <BlockStage kStage>
  Outcome ReadBlock(const TraceLine& line);
  template <events::FileOperation kOperation, bool kEnds>
  Outcome ReadFile(const TraceLine& line);
  Outcome ReadNewTask(const TraceLine& line);
  Outcome ReadFork(const TraceLine& line);
  Outcome ReadRename(const TraceLine& line);
  Outcome ReadExit(const TraceLine& line);
  Outcome ReadSignal(const TraceLine& line);
  template <bool kBegins, bool kForCgroup>
  Outcome ReadReclaim(const TraceLine& line);
  Outcome ReadFrequency(const TraceLine& line);

  TextAnonymizer& texts_;
  ThreadTable& thread_table_;
  EventQueue& queue_;
  TraceFeatures features_;
  std::vector<bool> seen_;  // By type.
  uint64_t line_number_ = 0;
  bool may_be_cut_ = false;
};

}  // namespace jankbox::importer
