#include "bundle/streams/record_words.h"

#include <array>
#include <csignal>
#include <string>
#include <utility>

namespace jankbox::bundle {
namespace {

template <class Code, size_t N>
std::string_view WordAt(const std::string_view (&words)[N], Code code, Code first = {}) {
  const size_t index = static_cast<size_t>(code) - static_cast<size_t>(first);
  return index < N ? words[index] : std::string_view();
}

}  // namespace

std::string_view EventWord(events::Kind kind) {
  static constexpr std::string_view kAppWords[] = {"slice_begin", "slice_end", "instant",      "counter",
                                                   "frame_begin", "frame_end", "frame_cancel", "heartbeat"};
  static constexpr std::string_view kTaskWords[] = {"fork", "exec", "rename", "exit"};
  return kind < events::kFirstAgentKind ? WordAt(kAppWords, kind, events::Kind::kSliceBegin)
                                        : WordAt(kTaskWords, kind, events::Kind::kTaskFork);
}

std::string_view StateWord(events::TaskState state) {
  static constexpr std::string_view kWords[] = {"runnable", "preempted", "sleeping", "blocked",
                                                "stopped",  "traced",    "dead",     "idle"};
  return WordAt(kWords, state);
}

std::string_view ContextWord(events::Context context) {
  static constexpr std::string_view kWords[] = {"task", "softirq", "hardirq"};
  return WordAt(kWords, context);
}

std::string_view WaitWord(events::WaitKind kind) {
  static constexpr std::string_view kWords[] = {"mutex", "rwlock", "join", "file_lock", "child"};
  return WordAt(kWords, kind, events::WaitKind::kMutex);
}

std::string_view SignalWord(uint8_t number) {
  static constexpr std::pair<int, std::string_view> kWords[] = {
      {SIGSTOP, "STOP"}, {SIGTSTP, "TSTP"}, {SIGTTIN, "TTIN"}, {SIGTTOU, "TTOU"}, {SIGCONT, "CONT"},
      {SIGKILL, "KILL"}, {SIGTERM, "TERM"}, {SIGINT, "INT"},   {SIGQUIT, "QUIT"}, {SIGABRT, "ABRT"},
      {SIGHUP, "HUP"},   {SIGUSR1, "USR1"}, {SIGUSR2, "USR2"}};
  for (const auto& [known, word] : kWords) {
    if (known == number) return word;
  }
  return {};
}

std::string_view OperationWord(events::Operation operation) {
  static constexpr std::string_view kWords[] = {"none", "read", "write", "flush", "discard", "secure_erase"};
  return WordAt(kWords, operation);
}

std::string_view FlagWords(uint8_t request_flags) {
  using Flags = events::RequestFlags;
  // io-tracer has no word for a flush ahead of a request. "barrier" is the kernel's old name for that.
  static constexpr std::pair<uint8_t, std::string_view> kWords[] = {{Flags::kSync, "sync"},
                                                                    {Flags::kMeta, "meta"},
                                                                    {Flags::kAhead, "ahead"},
                                                                    {Flags::kFua, "fua"},
                                                                    {Flags::kPreflush, "barrier"}};
  static const auto kJoined = [] {
    std::array<std::string, 256> joined;
    for (size_t flags = 0; flags < joined.size(); ++flags) {
      for (const auto& [flag, word] : kWords) {
        if (flags & flag) joined[flags].append(joined[flags].empty() ? "" : "|").append(word);
      }
    }
    return joined;
  }();
  return kJoined[request_flags];
}

std::string_view FileOperationWord(events::FileOperation operation) {
  static constexpr std::string_view kWords[] = {"read", "write", "fsync", "fdatasync"};
  return WordAt(kWords, operation);
}

std::string_view FilesystemWord(events::Filesystem filesystem) {
  static constexpr std::string_view kWords[] = {"ext4", "f2fs"};
  return WordAt(kWords, filesystem, events::Filesystem::kExt4);
}

std::string_view StatusWord(uint8_t proc_state_letter) {
  static constexpr std::string_view kLetters = "RSDZTtXIP";
  static constexpr std::string_view kWords[] = {"running",      "sleeping", "disk-sleep", "zombie", "stopped",
                                                "tracing-stop", "dead",     "idle",       "idle"};
  return WordAt(kWords, kLetters.find(static_cast<char>(proc_state_letter)));
}

}  // namespace jankbox::bundle
