#include "replay/log/log.h"

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "events/replay_log.h"

namespace jankbox::replay {
namespace {

using events::ReplayEnding;

// Each item is one letter for the field, its text, and a NUL.
Result<Program> ReadProgram(std::string_view payload) {
  Program program;
  Cursor in(payload);
  for (std::string_view item; in.Item(item);) {
    if (item.size() < 2 || item.find('\0') != item.size() - 1) {
      return Fail("the log is damaged: its description of the program is malformed");
    }
    const std::string text(item.substr(1, item.size() - 2));
    if (item[0] == 'p') program.path = text;
    if (item[0] == 'b') program.build_id = text;
    if (item[0] == 'm') program.machine = text;
    if (item[0] == 'f') program.folder = text;
    if (item[0] == 'a') program.arguments.push_back(text);
    if (item[0] == 'e') program.environment.push_back(text);
    if (item[0] == 'l') program.libraries.push_back(text);
  }
  if (!program.path.starts_with('/') || program.arguments.empty()) {
    return Fail("the log is damaged: it names no program");
  }
  return program;
}

}  // namespace

bool Log::HasMagic(std::string_view start) { return start.starts_with("JBREPLAY"); }

Result<Log> Log::Parse(std::string bytes) {
  Log log;
  log.bytes_ = std::make_shared<const std::string>(std::move(bytes));
  JB_TRY(log.ReadHeader());
  JB_TRY(log.ReadRecords());
  return log;
}

Status Log::ReadHeader() {
  const std::string_view file = bytes();
  uint64_t checksum = 0;
  if (!HasMagic(file)) return Fail("this is not a replay log; make one with jankbox replay record");
  if (file.size() < sizeof header_ + sizeof checksum) return Fail("the log is cut short, in its header");
  std::memcpy(&header_, file.data(), sizeof header_);
  if (header_.format != events::kReplayFormat) {
    return Fail("the log has format {}, and this jankbox reads {}: it is damaged, or needs a newer jankbox",
                header_.format, events::kReplayFormat);
  }
  const std::string_view checked = file.substr(0, file.size() - sizeof checksum);
  Cursor in(checked.substr(sizeof header_));
  reason_ = Printable(in.Bytes(header_.reason_size));
  const std::string_view names = in.Bytes(header_.names_size);
  records_ = in.Bytes(header_.records_size);
  if (!in.ok()) {
    return Fail("the log is cut short or damaged: it has {} bytes, and its events alone should take {}",
                file.size(), header_.records_size);
  }
  std::memcpy(&checksum, file.data() + checked.size(), sizeof checksum);
  if (!in.empty() || checksum != events::ReplayChecksum(checked)) {
    return Fail("the log is damaged: its checksum does not match");
  }
  uint32_t kind = 0;
  std::memcpy(&kind, &header_.ending, sizeof kind);
  if (kind > ReplayEnding::kUnreplayable || header_.ending.value > 255 ||
      names.size() > sizeof(events::LiveReplayLog::names) ||
      (kind == ReplayEnding::kUnreplayable) == reason_.empty()) {
    return Fail("the log is damaged: its header is malformed");
  }
  names_ = Split(names, '\0');
  names_.pop_back();
  return {};
}

Status Log::ReadRecords() {
  for (Cursor in(records_); !in.empty(); ++event_count_) {
    Event event{event_count_};
    if (!ReadRecord(in, event.record) || event.record.operation >= names_.size() ||
        event.record.thread < kMainThread || event.record.thread > UINT32_MAX) {
      return Fail("the log is damaged at event {}", event_count_);
    }
    event.operation = names_[event.record.operation];
    JB_TRY(AddToSummary(event));
  }
  if (event_count_ == 0 && reason_.empty()) return Fail("the log is damaged: it has no events");
  return {};
}

Status Log::AddToSummary(const Event& event) {
  thread_count_ = std::max(thread_count_, event.record.thread);
  if (event.number == 0) {
    if (event.operation != "start") return Fail("the log is damaged: it does not begin with its program");
    program_ = JB_TRY(ReadProgram(event.record.payload));
  } else if (event.operation == "checkpoint" && event.record.result >= 0 && !first_checkpoint_) {
    first_checkpoint_ = event.record.result;
  } else if (event.operation == "dlopen" || event.operation == "exit") {
    std::string_view path;
    for (Cursor in(event.record.payload); in.Item(path);)
      program_.libraries.emplace_back(Split(path, '\0').front());
  }
  return {};
}

void Log::ForEach(const std::function<bool(const Event&)>& visit) const {
  Event event;
  for (Cursor in(records_); !in.empty(); ++event.number) {
    ReadRecord(in, event.record);
    event.operation = names_[event.record.operation];
    if (!visit(event)) return;
  }
}

std::optional<Event> Log::Find(uint64_t number) const {
  std::optional<Event> found;
  ForEach([&](const Event& event) {
    if (event.number == number) found = event;
    return !found;
  });
  return found;
}

}  // namespace jankbox::replay
