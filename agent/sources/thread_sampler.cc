#include "agent/sources/thread_sampler.h"

#include "agent/sources/proc_stat.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::agent {
namespace {

constexpr size_t kMaxSampledThreads = 2048;

std::string ReadOrEmpty(const std::string& path) {
  auto content = ReadFile(path);
  return content ? std::move(*content) : std::string();
}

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

}  // namespace

FrozenProcess SampleThreads(uint32_t pid) {
  FrozenProcess process{.pid = pid, .executable = ReadLink(Format("/proc/{}/exe", pid))};
  const auto entries = ListFolder(Format("/proc/{}/task", pid));
  if (!entries) return process;
  for (const std::string& entry : *entries) {
    const std::string folder = Format("/proc/{}/task/{}", pid, entry);
    const auto stat = ReadProcStat(folder);
    if (!stat || process.threads.size() >= kMaxSampledThreads) continue;
    const std::string wait_function = ReadOrEmpty(folder + "/wchan");
    const std::string syscall = ReadOrEmpty(folder + "/syscall");
    process.threads.push_back({.sampled_at = MonoNow(),
                               .tid = stat->pid,
                               .state = stat->state,
                               .name = stat->name,
                               .wait_function = wait_function == "0" ? "" : wait_function,
                               .kernel_stack = StackFunctions(ReadOrEmpty(folder + "/stack")),
                               .syscall = ParseNumber<uint16_t>(syscall.substr(0, syscall.find(' ')))});
  }
  return process;
}

}  // namespace jankbox::agent
