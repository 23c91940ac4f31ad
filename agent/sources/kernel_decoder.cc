#include "agent/sources/kernel_decoder.h"

#include <algorithm>

#include "base/text.h"

namespace jankbox::agent {

std::span<const KernelDecoder::Type> KernelDecoder::Types() {
  using D = KernelDecoder;
  static constexpr Type kTypes[] = {
      {{"sched/sched_switch"}, &D::OnSwitch, {"prev_state", "prev_pid", "next_pid", "next_prio"}},
      {{"sched/sched_waking", "sched/sched_wakeup"}, &D::OnWaking, {"common_flags", "common_pid", "pid"}},
      {{"task/task_newtask"}, &D::OnNewTask, {"common_pid", "pid", "comm", "clone_flags"}},
      {{"sched/sched_process_exec"}, &D::OnExec, {"pid", "old_pid|pid", "filename"}},
      {{"task/task_rename"}, &D::OnRename, {"pid|common_pid", "oldcomm", "newcomm"}},
      {{"sched/sched_process_exit"}, &D::OnExit, {"pid"}},
      {{"block/block_getrq"}, &D::OnSubmit, {"dev", "sector", "nr_sector", "rwbs", "common_pid"}},
      {{"block/block_rq_issue"}, &D::OnIssue, {"dev", "sector", "nr_sector", "rwbs"}},
      {{"block/block_rq_requeue"}, &D::OnRequeue, {"dev", "sector", "nr_sector", "rwbs"}},
      {{"block/block_rq_complete"}, &D::OnComplete, {"dev", "sector", "nr_sector", "rwbs", "error|errors"}},
  };
  return kTypes;
}

std::vector<KernelDecoder::Wanted> KernelDecoder::WantedEvents() {
  std::vector<Wanted> wanted;
  for (const Type& type : Types()) wanted.push_back(type.wanted);
  return wanted;
}

void KernelDecoder::Learn(std::string_view name, const EventFormat& format) {
  for (const Type& type : Types()) {
    if (type.wanted.name != name) continue;
    Learnt learnt{type.handler};
    for (size_t i = 0; i < kMaxFields; ++i) {
      for (const std::string_view alternative : Split(type.fields[i], '|')) {
        if (!learnt.fields[i]) learnt.fields[i] = format[std::string(alternative)];
      }
    }
    if (type.handler == &KernelDecoder::OnSwitch) task_states_ = TaskStateDecoder(format.print_format);
    learnt_.push_back(learnt);
    learnt_by_id_.resize(std::max<size_t>(learnt_by_id_.size(), format.id + 1));
    learnt_by_id_[format.id] = static_cast<uint8_t>(learnt_.size());
  }
}

void KernelDecoder::OnEvent(uint16_t cpu, Nanos time, RawEvent event) {
  constexpr Field kCommonType{.offset = 0, .size = 2};
  const uint64_t id = kCommonType.Number(event);
  if (id >= learnt_by_id_.size() || learnt_by_id_[id] == 0) return;
  ++event_count_;
  const Learnt& learnt = learnt_[learnt_by_id_[id] - 1];
  (this->*learnt.handler)({cpu, time, event, learnt.fields.data()});
}

void KernelDecoder::OnLoss(uint16_t cpu, Nanos since, Nanos until, uint64_t events) {
  lost_count_ += events;
  requests_.Distrust(until);
  sink_.Write(events::KernelLoss{cpu, events, since}, until);
}

void KernelDecoder::OnSwitch(const Event& event) {
  const auto priority = static_cast<uint8_t>(std::max(static_cast<int32_t>(event.Id(3)), 0));
  sink_.Write(events::SchedSwitch{task_states_.Decode(event.Number(0)), event.Id(1), event.Id(2), event.cpu,
                                  priority},
              event.time);
}

void KernelDecoder::OnWaking(const Event& event) {
  using events::Context;
  constexpr uint64_t kHardIrq = 0x08, kSoftIrq = 0x10;
  const uint64_t flags = event.Number(0);
  const Context context = (flags & kHardIrq) != 0   ? Context::kHardIrq
                          : (flags & kSoftIrq) != 0 ? Context::kSoftIrq
                                                    : Context::kTask;
  sink_.Write(events::SchedWaking{context, event.Id(1), event.Id(2), event.cpu}, event.time);
}

void KernelDecoder::OnNewTask(const Event& event) {
  tasks_.Fork(event.time, event.Id(0), event.Id(1), event.Text(2), event.Number(3));
}

void KernelDecoder::OnExec(const Event& event) {
  tasks_.Exec(event.time, event.Id(0), event.Id(1), event.Text(2));
}

void KernelDecoder::OnRename(const Event& event) {
  tasks_.Rename(event.time, event.Id(0), event.Text(1), event.Text(2));
}

void KernelDecoder::OnExit(const Event& event) { tasks_.Exit(event.time, event.Id(0)); }

events::BlockEvent KernelDecoder::BlockEventOf(const Event& event) {
  events::BlockEvent block{
      .time = event.time, .device = event.Id(0), .sector = event.Number(1), .sectors = event.Id(2)};
  block.SetRwbs(event.Text(3));
  return block;
}

void KernelDecoder::OnSubmit(const Event& event) {
  const events::BlockEvent block = BlockEventOf(event);
  const uint32_t tid = event.Id(4);
  requests_.Submit(block, {tid, own_io_.Submitted(block.device, tasks_.RoleOf(tid), event.time)});
}

void KernelDecoder::OnIssue(const Event& event) { requests_.Issue(BlockEventOf(event)); }

void KernelDecoder::OnRequeue(const Event& event) { requests_.Requeue(BlockEventOf(event)); }

void KernelDecoder::OnComplete(const Event& event) {
  const int64_t error = static_cast<int32_t>(event.Id(4));
  auto paired = requests_.Complete(BlockEventOf(event),
                                   static_cast<uint16_t>(std::min<int64_t>(std::abs(error), 0xFFFF)));
  if (!paired) return;
  paired->request.cpu = event.cpu;
  if (paired->exempt) {
    own_io_.OwnRequestCompleted(paired->request.device, tasks_.RoleOf(paired->request.submitter_tid),
                                event.time);
  }
  sink_.Write(events::RequestDone{paired->request}, event.time);
  observer_(*paired, event.time);
}

}  // namespace jankbox::agent
