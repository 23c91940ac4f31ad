#include "agent/sources/proc/thread_sampler.h"

#include <algorithm>

#include "agent/sources/attribute.h"
#include "agent/sources/proc/proc_stat.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::agent {
namespace {

constexpr size_t kMaxSampledThreads = 2048;
constexpr size_t kMaxSampledProcesses = 8;

// Lines such as "[<0>] futex_wait+0x6c/0x110". Only the names are kept: addresses would weaken KASLR.
std::string StackFunctions(std::string_view stack) {
  std::vector<std::string> functions;
  for (const std::string_view line : Split(stack, '\n')) {
    const std::vector<std::string_view> words = Words(line);
    if (words.size() >= 2 && !words[1].starts_with("0x"))
      functions.emplace_back(words[1].substr(0, words[1].find('+')));
  }
  return Join(functions, ";");
}

uint32_t ProcessOfThread(uint32_t tid) {
  const std::string status = ReadAttribute(Format("/proc/{}/status", tid));
  return ParseNumber<uint32_t>(ValueOf(status, "Tgid", ':')).value_or(0);
}

FrozenProcess SampleThreads(uint32_t pid) {
  FrozenProcess process{.pid = pid, .executable = ReadLink(Format("/proc/{}/exe", pid))};
  const auto entries = ListFolder(Format("/proc/{}/task", pid));
  if (!entries) return process;
  for (const std::string& entry : *entries) {
    const std::string folder = Format("/proc/{}/task/{}", pid, entry);
    const auto stat = ReadProcStat(folder);
    if (!stat || process.threads.size() >= kMaxSampledThreads) continue;
    const std::string wait_function = ReadAttribute(folder + "/wchan");
    const std::string syscall = ReadAttribute(folder + "/syscall");
    std::optional<LockOwner> owner = FindLockOwner(pid, syscall);
    // What was read belongs to this wait only if the thread is still in it.
    if (owner && ReadAttribute(folder + "/syscall") != syscall) owner.reset();
    process.threads.push_back({.sampled_at = MonoNow(),
                               .tid = stat->pid,
                               .state = stat->state,
                               .name = stat->name,
                               .wait_function = wait_function == "0" ? "" : wait_function,
                               .kernel_stack = StackFunctions(ReadAttribute(folder + "/stack")),
                               .syscall = ParseNumber<uint16_t>(syscall.substr(0, syscall.find(' '))),
                               .owner = owner.value_or(LockOwner())});
  }
  return process;
}

}  // namespace

std::vector<FrozenProcess> SampleWithOwners(uint32_t pid, const std::optional<std::set<uint32_t>>& scope) {
  std::vector<uint32_t> wanted = {pid};
  std::vector<FrozenProcess> sampled;
  while (sampled.size() < std::min(wanted.size(), kMaxSampledProcesses)) {
    sampled.push_back(SampleThreads(wanted[sampled.size()]));
    for (const FrozenThread& thread : sampled.back().threads) {
      if (thread.owner.tid == 0 || thread.owner.gone) continue;
      const uint32_t owner = ProcessOfThread(thread.owner.tid);
      const bool is_new = owner != 0 && std::find(wanted.begin(), wanted.end(), owner) == wanted.end();
      if (is_new && (!scope || scope->contains(owner))) wanted.push_back(owner);
    }
  }
  return sampled;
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
