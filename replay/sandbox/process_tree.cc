#include "replay/sandbox/process_tree.h"

#include <csignal>
#include <map>
#include <optional>

#include "base/files.h"
#include "base/text.h"

namespace jankbox::replay {
namespace {

struct ProcessStat {
  pid_t parent = 0;
  uint64_t threads = 0;
  uint64_t resident_pages = 0;
};

std::optional<ProcessStat> ReadProcessStat(pid_t pid) {
  const auto stat = ReadFile(Format("/proc/{}/stat", pid));
  if (!stat) return std::nullopt;
  // proc(5) numbers the fields from one, and the third is the first after the name.
  const auto fields = Words(std::string_view(*stat).substr(stat->rfind(')') + 1));
  const auto field = [&](size_t number) { return ParseNumber<uint64_t>(fields[number - 3]).value_or(0); };
  if (fields.size() < 22) return std::nullopt;
  return ProcessStat{static_cast<pid_t>(field(4)), field(20), field(24)};
}

}  // namespace

ProcessTree::Usage ProcessTree::Measure() {
  std::map<pid_t, ProcessStat> candidates;
  std::set<pid_t> outsiders;
  const auto names = ListFolder("/proc");
  if (!names) return {};
  for (const std::string& name : *names) {
    const auto pid = ParseNumber<pid_t>(name);
    if (!pid) continue;
    if (outsiders_.contains(*pid)) {
      outsiders.insert(*pid);
    } else if (const auto facts = ReadProcessStat(*pid)) {
      candidates[*pid] = *facts;
    }
  }

  Usage usage;
  members_.clear();
  for (const auto& [pid, facts] : candidates) {
    pid_t ancestor = pid;
    for (size_t steps = candidates.size(); steps > 0 && ancestor != root_ && candidates.contains(ancestor);
         --steps) {
      ancestor = candidates[ancestor].parent;
    }
    if (ancestor == root_) {
      members_.insert(pid);
      usage.threads += facts.threads;
      usage.resident_bytes += facts.resident_pages * getpagesize();
    } else if (ancestor == 0 || outsiders.contains(ancestor)) {
      // A process whose parent has just exited does not get here, so the next call reads it again.
      outsiders.insert(pid);
    }
  }
  outsiders_ = std::move(outsiders);
  return usage;
}

void ProcessTree::Kill() {
  // The sandbox dies with the root only once it has asked the kernel for that, so each member is killed too.
  kill(root_, SIGSTOP);
  Measure();
  for (const pid_t pid : members_) kill(pid, SIGKILL);
  kill(root_, SIGKILL);
}

}  // namespace jankbox::replay
