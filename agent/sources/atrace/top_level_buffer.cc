#include "agent/sources/atrace/top_level_buffer.h"

#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "agent/sources/atrace/android_tags.h"
#include "agent/sources/ftrace/trace_instance.h"
#include "base/files.h"
#include "base/text.h"
#include "base/wire.h"

namespace jankbox::agent {
namespace {

struct TraceSetting {
  std::string file;
  std::string value;
  JB_WIRE_FIELDS(file, value)
};

// How things were. A reboot puts them back by itself.
struct LoanNote {
  std::string boot_id;
  std::vector<TraceSetting> settings;
  TagProperties properties;
  JB_WIRE_FIELDS(boot_id, settings, properties)
};

// In the order in which they are written.
std::vector<TraceSetting> WantedSettings(uint64_t bytes_per_cpu) {
  return {{"set_event", ""},
          {"trace_clock", "mono"},
          {"options/markers", "1"},
          {"options/overwrite", "1"},  // Only then is a loss marked.
          {"buffer_size_kb", std::to_string(bytes_per_cpu / kKiB)},
          {"tracing_on", "1"}};
}

std::string_view Between(std::string_view text, std::string_view before, char after) {
  const size_t found = text.find(before);
  if (found == std::string_view::npos) return text;
  text.remove_prefix(found + before.size());
  return text.substr(0, text.find(after));
}

}  // namespace

// In the form that is written: of "local [mono]" and "7 (expanded: 1408)", what the brackets hold.
Result<std::string> TopLevelBuffer::ReadSetting(const std::string& file) const {
  const std::string text = JB_TRY(ReadFile(file, kMiB, folder()));
  return std::string(Between(Between(Trim(text), "[", ']'), "(expanded: ", ')'));
}

bool TopLevelBuffer::SettingIs(const std::string& file, std::string_view value) const {
  const auto actual = ReadSetting(file);
  return actual && *actual == value;
}

// Truncating is what empties `trace` and `set_event`.
Status TopLevelBuffer::WriteSetting(const std::string& file, const std::string& value) const {
  const Fd fd = JB_TRY(OpenFile(file, O_WRONLY | O_TRUNC, 0, folder()));
  if (const Status written = WriteAll(fd.get(), value.empty() ? value : value + "\n"); !written)
    return written.error().In("ftrace's " + file);
  return {};
}

bool TopLevelBuffer::IsRunningOnOurClock() const {
  return SettingIs("tracing_on", "1") && SettingIs("trace_clock", "mono");
}

bool TopLevelBuffer::HasEventsEnabled() const { return !SettingIs("set_event", ""); }

bool TopLevelBuffer::HoldsEntries() const {
  const auto cpus = ListFolder("per_cpu", folder());
  return cpus && std::any_of(cpus->begin(), cpus->end(), [&](const std::string& cpu) {
           const auto stats = ReadFile(Format("per_cpu/{}/stats", cpu), kMiB, folder());
           return stats && stats->starts_with("entries: ") && !stats->starts_with("entries: 0\n");
         });
}

// atrace and Perfetto choose the boot clock, which gives them away when they record only markers. A trace
// that has been stopped may not have been read yet.
bool TopLevelBuffer::IsAnothers() const {
  if (!SettingIs("current_tracer", "nop")) return true;
  return (HasEventsEnabled() || SettingIs("trace_clock", "boot")) &&
         (SettingIs("tracing_on", "1") || HoldsEntries());
}

Status TopLevelBuffer::Lock() {
  if (!tracefs_) tracefs_ = JB_TRY(OpenTracefs(options_.tracefs));
  if (!lock_) {
    auto lock = OpenFile("tracing_on", O_RDWR, 0, folder());
    if (!lock) return Fail("{}; the agent needs root, and to write to all of tracefs", lock.error().message);
    if (flock(lock->get(), LOCK_EX | LOCK_NB) != 0)
      return Error{"another agent reads them; turn atrace.enabled off in one", EBUSY};
    lock_ = std::move(*lock);
  }
  if (IsAnothers())
    return Error{"another tracer has the top-level trace buffer; stop it, and empty its trace", EBUSY};
  return {};
}

// It puts back all that it can, and keeps the note unless that was everything.
Status TopLevelBuffer::Restore() {
  if (access(note_path().c_str(), F_OK) != 0) return {};
  const auto note = wire::Decode<LoanNote>(JB_TRY(ReadFile(note_path())));
  if (note && note->boot_id == options_.boot_id) {
    JB_TRY(Lock());
    Status restored = WriteTagProperties(note->properties);
    std::vector<TraceSetting> settings = {{"tracing_on", "0"}, {"trace", ""}};
    settings.insert(settings.end(), note->settings.begin(), note->settings.end());
    for (const auto& [file, value] : settings) {
      if (Status written = WriteSetting(file, value); !written) restored = std::move(written);
    }
    JB_TRY(restored);
  }
  unlink(note_path().c_str());
  return {};
}

Status TopLevelBuffer::GiveBack() {
  Status restored = Restore();
  lock_.Reset();
  return restored;
}

Result<TopLevelBuffer::Loan> TopLevelBuffer::Configure() {
  Loan loan{JB_TRY(PageFormat::Parse(JB_TRY(ReadFile("events/header_page", kMiB, folder())))),
            JB_TRY(EventFormat::Parse(JB_TRY(ReadFile("events/ftrace/print/format", kMiB, folder()))))};
  LoanNote note{options_.boot_id};
  std::vector<TraceSetting> changes = {{"tracing_on", "0"}, {"trace", ""}};
  for (TraceSetting& wanted : WantedSettings(options_.bytes_per_cpu)) {
    std::string value = JB_TRY(ReadSetting(wanted.file));
    if (value == "X") continue;  // Somebody has sized each CPU's ring by itself.
    note.settings.push_back({wanted.file, std::move(value)});
    changes.push_back(std::move(wanted));
  }
  const TagProperties tags = PropertiesForTags(options_.tags);
  const Result<TagProperties> old_tags = ReadTagProperties(tags);
  if (old_tags) note.properties = *old_tags;

  JB_TRY(WriteFileDurably(note_path(), wire::Encode(note)));
  for (const auto& [file, value] : changes) JB_TRY(WriteSetting(file, value));
  if (const Status set = old_tags ? WriteTagProperties(tags) : old_tags.error(); !set)
    loan.tags_problem = set.error().message;
  return loan;
}

Result<TopLevelBuffer::Loan> TopLevelBuffer::Borrow() {
  JB_TRY(Lock());
  JB_TRY(Restore());
  Result<Loan> loan = Configure();
  if (!loan) (void)GiveBack();
  return loan;
}

}  // namespace jankbox::agent
