#include "agent/reset/pstore.h"

#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <map>

#include "agent/reset/save_file.h"
#include "base/files.h"
#include "base/text.h"

namespace jankbox::agent {
namespace {

using events::PanicKind;

// EFI splits one panic into about ten records.
constexpr size_t kMaxPstoreRecords = 64;
constexpr size_t kMaxPstoreRecordBytes = 4 * kMiB;
// systemd keeps EFI's records in folders by time and by count.
constexpr int kPstoreDepth = 2;
constexpr size_t kMaxPanicFunctions = 32;
constexpr size_t kMaxFunctionBytes = 128;

constexpr std::string_view kPanicPrefix = "Kernel panic - not syncing: ";

struct PanicRule {
  std::string_view reason;  // A part of the panic's message, in lower case.
  PanicKind kind;
  // A part of the earlier line that the stack at fault follows. The panic's own stack often shows only the
  // code that noticed.
  std::string_view report;
};
constexpr PanicRule kPanicRules[] = {
    {"hung_task", PanicKind::kHungTask, " blocked for more than "},
    {"softlockup", PanicKind::kSoftLockup, "BUG: soft lockup"},
    {"hard lockup", PanicKind::kHardLockup, "hard LOCKUP"},
    {"rcu stall", PanicKind::kRcuStall, "detected stall"},
    {"watchdog", PanicKind::kWatchdog},
    {"out of memory", PanicKind::kOutOfMemory},
    {"deadlocked on memory", PanicKind::kOutOfMemory},
    {"attempted to kill init", PanicKind::kInitDied},
    {"machine check", PanicKind::kHardwareError},
    {"serror", PanicKind::kHardwareError},
    {"sysrq", PanicKind::kSysrq},
    {"fatal exception", PanicKind::kOops, " [#"},
};

// These are at the top of many stacks, and say nothing of the fault.
constexpr std::string_view kReportingFunctions[] = {
    "dump_backtrace", "show_stack", "__dump_stack", "dump_stack_lvl", "dump_stack",
    "vpanic",         "panic",      "__switch_to",  "__schedule",     "schedule"};

bool HasText(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Removes the level, the time, the caller and the address that may come first, as in "<4>[ 1.5][ T7] ".
std::string_view MessageOf(std::string_view line) {
  for (line = Trim(line); line.starts_with('[') || (line.starts_with('<') && line.find('>') <= 3);) {
    const size_t end = line.find(line[0] == '[' ? ']' : '>');
    if (end == std::string_view::npos) break;
    line = Trim(line.substr(end + 1));
  }
  return line;
}

// Returns the name in "name+0x1f/0x40", or nothing. A frame that the kernel doubts begins with "? ".
std::string_view FunctionOf(std::string_view frame) {
  constexpr std::string_view kNameLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";
  const size_t end = frame.find_first_not_of(kNameLetters);
  const bool is_frame =
      end <= kMaxFunctionBytes && frame.substr(end).starts_with("+0x") && HasText(frame.substr(end), "/0x");
  return is_frame ? frame.substr(0, end) : std::string_view();
}

// Returns the functions of the first stack in `messages`, which begins with its program counter, if any.
std::vector<std::string> FirstStack(std::span<const std::string_view> messages) {
  std::vector<std::string> functions;
  bool in_trace = false;
  for (std::string_view message : messages) {
    const bool begins_trace = message == "Call Trace:" || message == "Call trace:";
    if (in_trace && (begins_trace || message == "</TASK>" || message.starts_with("---[ end"))) break;
    in_trace |= begins_trace;
    bool is_counter = false;
    for (const std::string_view label : {"RIP: 0010:", "pc : ", "PC is at "}) {
      if (!message.starts_with(label)) continue;
      message.remove_prefix(label.size());
      is_counter = true;
    }
    const std::string_view name = in_trace || is_counter ? FunctionOf(message) : "";
    const bool is_noise =
        functions.empty() ? std::ranges::count(kReportingFunctions, name) > 0 : functions.back() == name;
    if (!name.empty() && !is_noise && functions.size() < kMaxPanicFunctions) functions.emplace_back(name);
  }
  return functions;
}

using PathsByTime = std::multimap<time_t, std::string, std::greater<>>;

void ListRecords(const std::string& folder, int depth, PathsByTime& paths) {
  const auto names = ListFolder(folder);
  if (!names) return;
  for (const std::string& name : *names) {
    const std::string path = Format("{}/{}", folder, name);
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0) continue;
    if (S_ISDIR(status.st_mode) && depth > 0) ListRecords(path, depth - 1, paths);
    if (S_ISREG(status.st_mode) && (name.starts_with("dmesg-") || name.starts_with("console-")))
      paths.emplace(status.st_mtime, path);
  }
}

}  // namespace

std::optional<events::Panic> ParsePanic(std::string_view log) {
  std::vector<std::string_view> messages = Split(log, '\n');
  std::ranges::transform(messages, messages.begin(), MessageOf);
  auto start = std::find_if(messages.rbegin(), messages.rend(),
                            [](std::string_view message) { return message.starts_with(kPanicPrefix); });
  if (start == messages.rend()) return std::nullopt;
  const std::string reason = Lowercase(*start);
  const auto* rule = std::ranges::find_if(
      kPanicRules, [&](const PanicRule& candidate) { return HasText(reason, candidate.reason); });
  const bool is_known = rule != std::end(kPanicRules);
  if (is_known && !rule->report.empty()) {
    const auto report = std::find_if(
        start, messages.rend(), [&](std::string_view message) { return HasText(message, rule->report); });
    if (report != messages.rend()) start = report;
  }
  return events::Panic{is_known ? rule->kind : PanicKind::kOther, FirstStack({start.base(), messages.end()})};
}

PstoreRecords::PstoreRecords(const std::vector<std::string>& folders) {
  PathsByTime paths;
  for (const std::string& folder : folders) ListRecords(folder, kPstoreDepth, paths);
  for (const auto& [time, path] : paths) {
    if (records_.size() == kMaxPstoreRecords) break;
    if (auto record = ReadFile(path, kMaxPstoreRecordBytes)) records_.push_back(std::move(*record));
  }
}

std::vector<uint64_t> PstoreRecords::Checksums() const {
  std::vector<uint64_t> checksums(records_.size());
  std::ranges::transform(records_, checksums.begin(),
                         [](const std::string& record) { return SaveChecksum(record); });
  return checksums;
}

std::optional<events::Panic> PstoreRecords::FindPanic(const std::vector<uint64_t>& earlier) const {
  // A dump's records begin like "Panic#1 Part2", and its first part holds the end of the log.
  std::map<uint32_t, std::string_view, std::greater<>> parts;
  std::optional<events::Panic> on_console;
  for (const std::string_view record : records_) {
    if (std::ranges::count(earlier, SaveChecksum(record)) > 0) continue;
    const std::string_view title = record.substr(0, record.find('\n'));
    if (const size_t part = title.find(" Part"); title.starts_with("Panic#") && part != title.npos) {
      parts.emplace(ParseNumber<uint32_t>(title.substr(part + 5)).value_or(0), record.substr(title.size()));
    } else if (!on_console) {
      on_console = ParsePanic(record);
    }
  }
  std::string log;
  for (const auto& [number, text] : parts) log += text;
  if (auto panic = ParsePanic(log)) return panic;
  // A long dump, such as of every CPU's stack, can push the panic's own line out of the record.
  return on_console || parts.empty() ? on_console : events::Panic{};
}

}  // namespace jankbox::agent
