#include "bundle/pack/task_history.h"

#include <algorithm>

#include "events/record_codec.h"

namespace jankbox::bundle {

using events::Kind;
using events::TaskIdentity;

template <Kind K, events::TaskEvent kEvent>
void TaskHistory::Add(const events::TaskChange<K, kEvent>& change, Nanos mono) {
  // Only some blocks from before the window were copied, so their records may be out of date. An exit cannot
  // be out of date, and its task's last requests may complete inside the window.
  if (change.task.tid == 0 || (mono < begin_ && K != Kind::kTaskExit)) return;
  changes_.push_back({mono, K, change.task, K == Kind::kTaskRename ? change.detail : change.task.name});
}

TaskHistory::TaskHistory(const events::Window& window, std::span<const events::TimedRecord> records)
    : begin_(window.begin) {
  for (const events::TimedRecord& timed : records) {
    const Kind kind = events::KindOf(timed.words[0]);
    if (kind < Kind::kTaskFork || kind > Kind::kTaskExit) continue;
    events::Visit(timed.words, [&](const auto& record) { Add(record, timed.mono); });
  }
  // Like an exit, an entry in the list of live tasks gives the identity that the task had until then.
  for (const events::LiveTask& task : window.tasks) Add(events::TaskExit{task.identity}, kNever);
  std::stable_sort(changes_.begin(), changes_.end(),
                   [](const Change& a, const Change& b) { return a.after.tid < b.after.tid; });
}

TaskIdentity TaskHistory::At(uint32_t tid, Nanos mono) const {
  const auto later = std::partition_point(changes_.begin(), changes_.end(), [&](const Change& change) {
    return change.after.tid != tid ? change.after.tid < tid : change.mono <= mono;
  });
  const Change* previous = later != changes_.begin() && later[-1].after.tid == tid ? &later[-1] : nullptr;
  const bool next_knows =
      later != changes_.end() && later->after.tid == tid && later->kind != Kind::kTaskFork;
  const TaskIdentity from_next = next_knows ? later->Before() : TaskIdentity{.tid = tid};
  if (!previous) return from_next;
  if (previous->kind == Kind::kTaskExit) {
    // The id can have been taken again with no fork on record only before the window.
    return next_knows && previous->mono < begin_ ? from_next : previous->after;
  }
  const auto either = [](uint32_t first, uint32_t second) { return first != 0 ? first : second; };
  return {tid, either(previous->after.pid, from_next.pid), either(previous->after.ppid, from_next.ppid),
          either(previous->after.name, from_next.name)};
}

std::vector<TaskIdentity> TaskHistory::AliveAtBegin() const {
  std::vector<TaskIdentity> alive;
  uint32_t decided_tid = 0;
  for (const Change& change : changes_) {
    if (change.mono < begin_ || change.after.tid == decided_tid) continue;
    decided_tid = change.after.tid;
    if (change.kind != Kind::kTaskFork) alive.push_back(change.Before());
  }
  return alive;
}

}  // namespace jankbox::bundle
