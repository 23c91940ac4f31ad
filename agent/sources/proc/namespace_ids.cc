#include "agent/sources/proc/namespace_ids.h"

#include <string>
#include <vector>

#include "agent/sources/attribute.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::agent {
namespace {

// The line "NSpid:" has a thread's id in each namespace that it is in, ours first. A thread that has just
// ended shows zeros.
uint32_t InnermostId(const std::string& task_folder) {
  const std::string status = ReadAttribute(task_folder + "/status");
  for (const std::string_view line : Split(status, '\n')) {
    if (!line.starts_with("NSpid:")) continue;
    const std::vector<std::string_view> words = Words(line);
    return words.size() > 2 ? ParseNumber<uint32_t>(words.back()).value_or(0) : 0;
  }
  return 0;
}

}  // namespace

uint32_t InnerProcessId(uint32_t pid) { return InnermostId(Format("/proc/{}", pid)); }

std::map<uint32_t, uint32_t> OuterThreadIds(uint32_t pid, size_t most) {
  std::map<uint32_t, uint32_t> outer_ids;
  auto entries = ListFolder(Format("/proc/{}/task", pid));
  if (!entries) return outer_ids;
  if (entries->size() > most) entries->resize(most);
  for (const std::string& entry : *entries) {
    const uint32_t inner = InnermostId(Format("/proc/{}/task/{}", pid, entry));
    if (inner != 0) outer_ids[inner] = ParseNumber<uint32_t>(entry).value_or(0);
  }
  return outer_ids;
}

}  // namespace jankbox::agent
