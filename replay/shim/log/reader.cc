#include "replay/shim/log/reader.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "events/replay_layout.h"
#include "replay/shim/dual/growing_log.h"
#include "replay/shim/kernel.h"
#include "replay/shim/state.h"
#include "replay/shim/system/signals.h"

namespace jankbox::shim {
namespace {

using events::ReplayEnding;
using replay::Progress;

constexpr uint32_t kNobody = 0;  // The value of `turn` once the log is over.

struct Reader {
  ReplayEnding ending;
  std::string_view names;
  Progress* progress = nullptr;
  replay::Cursor rest;
  replay::Record current;
  std::atomic<uint32_t> turn{kNobody};
  std::atomic<uint32_t> threads_at_end{0};
};

constinit Reader reader;
constinit Hook signal_record("signal_arrives");

bool IsRecordOf(Hook& hook) {
  uint32_t index = hook.index_and_one.load(std::memory_order_relaxed);
  if (index == 0) {
    std::string_view names = reader.names;
    for (index = 1; !names.empty() && names.data() != hook.operation; ++index) {
      names.remove_prefix(std::strlen(names.data()) + 1);
    }
    if (names.empty() && process.dual) return false;  // The name may still arrive.
    hook.index_and_one.store(index, std::memory_order_relaxed);
  }
  return reader.current.operation == index - 1;
}

bool ReadNext() {
  if (!process.dual) return !reader.rest.empty() && ReadRecord(reader.rest, reader.current);
  const bool more = AwaitGrowingLog(reader.current);
  reader.names = GrowingLogNames();
  if (!more) reader.ending = GrowingLogEnding();
  return more;
}

void Advance() {
  const bool more = ReadNext();
  const uint32_t next = more ? reader.current.thread : kNobody;
  reader.turn.store(next, std::memory_order_release);
  if (next != self.id) Wake(reader.turn, more ? MaskOf(next) : kEveryWaiter);
}

// Returns false when the log is over.
bool WaitForTurn() {
  for (;;) {
    const uint32_t turn = reader.turn.load(std::memory_order_acquire);
    if (turn == self.id || turn == kNobody) return turn != kNobody;
    WaitWhile(reader.turn, turn, MaskOf(self.id));
  }
}

[[noreturn]] void EndReplay(Progress::State state, Progress::Problem problem, const Attempt& attempt) {
  static constinit std::atomic<bool> has_ended{false};
  if (has_ended.exchange(true)) SleepForever();
  Progress& progress = *reader.progress;
  const std::string_view name = attempt.hook.operation;
  *std::copy_n(name.begin(), std::min(name.size(), sizeof progress.operation - 1), progress.operation) = '\0';
  std::ranges::copy(attempt.arguments, progress.arguments);
  progress.arguments_size = attempt.arguments.size();
  progress.thread = self.id;
  progress.problem = problem;
  progress.state = state;
  // A debugger stops here, with the program's stack to look at.
  if (progress.debugging) Syscall(SYS_tgkill, Syscall(SYS_getpid), Syscall(SYS_gettid), SIGTRAP);
  EndProcess(state == Progress::kReachedEnd ? 0 : 1);
}

// Handles a call after the log's last record. Such a call is expected if the run was ended from outside, or
// while another thread is still on its way to the exit or the crash.
[[noreturn]] void CallAfterEnd(const Attempt& attempt) {
  const ReplayEnding ending = reader.ending;
  const bool last = ++reader.threads_at_end >= process.live_threads;
  const bool killed = ending.kind == ReplayEnding::kSignal &&
                      (!replay::IsCrash(ending.value) || int(ending.value) == attempt.fatal_signal);
  if (killed || ending.kind == ReplayEnding::kGlitch) {
    const timespec grace{last || killed ? 0 : 1, 0};
    Syscall(SYS_nanosleep, &grace, nullptr);
    EndReplay(Progress::kReachedEnd, Progress::kCallAfterEnd, attempt);
  }
  if (last) Diverge(Progress::kCallAfterEnd, attempt);
  SleepForever();
}

void RepeatSignal() {
  siginfo_t info{};
  std::string_view item;
  replay::Cursor(reader.current.payload).Item(item);
  std::memcpy(&info, item.data(), std::min(item.size(), sizeof info));
  const int number = static_cast<int>(reader.current.result);
  FinishRecord();
  RunHandler(number, &info, nullptr);
}

void WaitAndCrash(int number) {
  PassTurn();
  WaitForTurn();
  Syscall(SYS_tgkill, Syscall(SYS_getpid), Syscall(SYS_gettid), number);
}

}  // namespace

bool OpenFinishedLog() {
  const long size = Syscall(SYS_lseek, replay::kLogFd, 0, SEEK_END);
  // The mapping is writable, because the program is handed strings that point into it.
  const char* file = size > 0 ? MapForShim(replay::kLogFd, size, MAP_PRIVATE) : nullptr;
  reader.progress =
      reinterpret_cast<Progress*>(MapForShim(replay::kProgressFd, sizeof(Progress), MAP_SHARED));
  if (file == nullptr || reader.progress == nullptr) return false;

  const auto& header = *reinterpret_cast<const events::ReplayFileHeader*>(file);
  reader.ending = header.ending;
  reader.names = {file + sizeof header + header.reason_size, header.names_size};
  reader.rest = replay::Cursor({reader.names.data() + header.names_size, header.records_size});
  reader.progress->events = 0;
  reader.progress->state = Progress::kRunning;
  process.serial = (header.flags & events::kReplaySerial) != 0;
  process.dual = OpenGrowingLog(*reader.progress);
  Advance();
  return true;
}

bool IsBeingDebugged() { return reader.progress->debugging != 0; }

const replay::Record& AwaitRecord(const Attempt& attempt) {
  for (;;) {
    PassTurn();
    if (!WaitForTurn()) CallAfterEnd(attempt);
    if (!IsRecordOf(signal_record)) break;
    RepeatSignal();
  }
  const bool same = attempt.marker != nullptr
                        ? IsRecordOf(*attempt.marker)
                        : IsRecordOf(attempt.hook) && reader.current.arguments == attempt.arguments;
  if (!same) Diverge(Progress::kOtherCall, attempt);
  return reader.current;
}

void FinishRecord() {
  std::atomic<uint64_t>& events = reader.progress->events;
  events.store(events.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  self.has_turn = true;
  // Passing the turn waits for the next record of a growing log, which a lone thread may not need.
  const bool may_run_ahead = process.dual && !process.threaded && process.live_threads == 1;
  if (!process.serial && !may_run_ahead) PassTurn();
}

void PassTurn() {
  if (!self.has_turn) return;
  self.has_turn = false;
  Advance();
}

void Diverge(Progress::Problem problem, const Attempt& attempt) {
  EndReplay(Progress::kDiverged, problem, attempt);
}

void DelayCrashUntilLogEnd() {
  const int number = static_cast<int>(reader.ending.value);
  if (reader.ending.kind != ReplayEnding::kSignal || !replay::IsCrash(number) || process.serial) return;
  const Bypass bypass;
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  if (action.sa_handler != SIG_DFL) return;
  action.sa_handler = WaitAndCrash;
  action.sa_flags = SA_RESETHAND;
  sigaction(number, &action, nullptr);
}

}  // namespace jankbox::shim
