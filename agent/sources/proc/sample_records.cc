#include "agent/sources/proc/sample_records.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace jankbox::agent {
namespace {

uint32_t LoadField(std::optional<double> cores) {
  if (!cores) return events::kUnknownLoad;
  return static_cast<uint32_t>(std::min<double>(std::round(*cores * 10000), events::kUnknownLoad - 1));
}

}  // namespace

void WriteProcessSamples(const Sweep& sweep, TextTable& texts, RecordSink& sink) {
  using events::TextKind;
  const uint64_t page_kib = sysconf(_SC_PAGESIZE) / 1024;
  for (const SampledProcess& process : sweep.processes) {
    if (!process.in_scope) continue;
    const ProcStat& stat = process.stat;
    const TextKind name_kind = stat.kernel_thread ? TextKind::kKernel : TextKind::kTaskName;
    sink.Write(
        events::ProcessSample{.pid = stat.pid,
                              .ppid = stat.ppid,
                              .state = static_cast<uint8_t>(stat.state),
                              .name = texts.Intern(name_kind, stat.name, process.executable),
                              .command_line = texts.Intern(TextKind::kCommandLine, process.command_line),
                              .virtual_kib = stat.virtual_bytes / 1024,
                              .resident_kib = stat.resident_pages * page_kib,
                              .started_after_boot = TicksToNanos(stat.start_ticks),
                              .load_5s = LoadField(process.loads[0]),
                              .load_2m = LoadField(process.loads[1]),
                              .load_1h = LoadField(process.loads[2]),
                              .major_faults = static_cast<uint32_t>(stat.major_faults),
                              .minor_faults = static_cast<uint32_t>(stat.minor_faults)},
        sweep.began);
  }
  for (const ClockPolicy& policy : sweep.clocks) {
    for (const uint16_t cpu : policy.cpus) {
      sink.Write(events::CpuClock{events::ClockEvent::kLimit, cpu, policy.limit_khz, policy.top_khz},
                 sweep.began);
    }
  }
}

void WriteThreadSamples(const FrozenProcess& process, TextTable& texts, RecordSink& sink) {
  using events::TextKind;
  for (const FrozenThread& thread : process.threads) {
    sink.Write(
        events::ThreadSample{.pid = process.pid,
                             .tid = thread.tid,
                             .state = static_cast<uint8_t>(thread.state),
                             .name = texts.Intern(TextKind::kTaskName, thread.name, process.executable),
                             .wait_function = texts.Intern(TextKind::kKernel, thread.wait_function),
                             .kernel_stack = texts.Intern(TextKind::kKernel, thread.kernel_stack),
                             .syscall = thread.syscall.value_or(events::ThreadSample::kNoSyscall),
                             .waits_on = thread.owner.kind,
                             .owner_tid = thread.owner.tid,
                             .owner_gone = thread.owner.gone},
        thread.sampled_at);
  }
}

}  // namespace jankbox::agent
