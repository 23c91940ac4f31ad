#include "replay/shim/log_follower.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "events/replay_layout.h"
#include "replay/shim/growing_log.h"
#include "replay/shim/kernel.h"
#include "replay/shim/signals.h"
#include "replay/shim/state.h"

namespace jankbox::shim {
namespace {

using events::ReplayEnding;
using replay::Progress;

constexpr uint32_t kNobody = 0;  // The value of `turn` once the log is over.

struct Follower {
  ReplayEnding ending;
  std::string_view names;
  Progress* progress = nullptr;
  replay::Cursor rest;
  replay::Record current;
  std::atomic<uint32_t> turn{kNobody};
  std::atomic<uint32_t> threads_at_end{0};
};

constinit Follower follower;
constinit Site signal_record("signal_arrives");

bool IsRecordOf(Site& site) {
  uint32_t index = site.index_and_one.load(std::memory_order_relaxed);
  if (index == 0) {
    std::string_view names = follower.names;
    for (index = 1; !names.empty() && names.data() != site.operation; ++index) {
      names.remove_prefix(std::strlen(names.data()) + 1);
    }
    if (names.empty() && process.dual) return false;  // The name may still arrive.
    site.index_and_one.store(index, std::memory_order_relaxed);
  }
  return follower.current.operation == index - 1;
}

bool ReadNext() {
  if (!process.dual) return !follower.rest.empty() && ReadRecord(follower.rest, follower.current);
  const bool more = AwaitGrowingLog(follower.current);
  follower.names = GrowingLogNames();
  if (!more) follower.ending = GrowingLogEnding();
  return more;
}

void Advance() {
  const bool more = ReadNext();
  const uint32_t next = more ? follower.current.thread : kNobody;
  follower.turn.store(next, std::memory_order_release);
  if (next != self.id) Wake(follower.turn, more ? MaskOf(next) : kEveryWaiter);
}

// Returns false when the log is over.
bool WaitForTurn() {
  for (;;) {
    const uint32_t turn = follower.turn.load(std::memory_order_acquire);
    if (turn == self.id || turn == kNobody) return turn != kNobody;
    WaitWhile(follower.turn, turn, MaskOf(self.id));
  }
}

[[noreturn]] void Conclude(Progress::State state, Progress::Problem problem, const Attempt& attempt) {
  static constinit std::atomic<bool> concluded{false};
  if (concluded.exchange(true)) SleepForever();
  Progress& progress = *follower.progress;
  const std::string_view name = attempt.site.operation;
  *std::copy_n(name.begin(), std::min(name.size(), sizeof progress.operation - 1), progress.operation) = '\0';
  std::ranges::copy(attempt.arguments, progress.arguments);
  progress.arguments_size = attempt.arguments.size();
  progress.thread = self.id;
  progress.problem = problem;
  progress.state = state;
  // A debugger stops here, with the program's stack to look at.
  if (progress.debugging) Kernel(SYS_tgkill, Kernel(SYS_getpid), Kernel(SYS_gettid), SIGTRAP);
  EndProcess(state == Progress::kReachedEnd ? 0 : 1);
}

// Handles a call after the log's last record. Such a call is expected if the run was ended from outside, or
// while another thread is still on its way to the exit or the crash.
[[noreturn]] void CallAfterEnd(const Attempt& attempt) {
  const ReplayEnding ending = follower.ending;
  const bool last = ++follower.threads_at_end >= process.live_threads;
  const bool killed = ending.kind == ReplayEnding::kSignal &&
                      (!replay::IsCrash(ending.value) || int(ending.value) == attempt.fatal_signal);
  if (killed || ending.kind == ReplayEnding::kGlitch) {
    const timespec grace{last || killed ? 0 : 1, 0};
    Kernel(SYS_nanosleep, &grace, nullptr);
    Conclude(Progress::kReachedEnd, Progress::kCallAfterEnd, attempt);
  }
  if (last) Diverge(Progress::kCallAfterEnd, attempt);
  SleepForever();
}

void RepeatSignal() {
  siginfo_t info{};
  std::string_view item;
  replay::Cursor(follower.current.payload).Item(item);
  std::memcpy(&info, item.data(), std::min(item.size(), sizeof info));
  const int number = static_cast<int>(follower.current.result);
  FinishRecord();
  RunHandler(number, &info, nullptr);
}

void WaitAndCrash(int number) {
  PassTurn();
  WaitForTurn();
  Kernel(SYS_tgkill, Kernel(SYS_getpid), Kernel(SYS_gettid), number);
}

}  // namespace

bool OpenFinishedLog() {
  const long size = Kernel(SYS_lseek, replay::kLogFd, 0, SEEK_END);
  // The mapping is writable, because the program is handed strings that point into it.
  const char* file = size > 0 ? MapAside(replay::kLogFd, size, MAP_PRIVATE) : nullptr;
  follower.progress =
      reinterpret_cast<Progress*>(MapAside(replay::kProgressFd, sizeof(Progress), MAP_SHARED));
  if (file == nullptr || follower.progress == nullptr) return false;

  const auto& header = *reinterpret_cast<const events::ReplayFileHeader*>(file);
  follower.ending = header.ending;
  follower.names = {file + sizeof header + header.reason_size, header.names_size};
  follower.rest = replay::Cursor({follower.names.data() + header.names_size, header.records_size});
  follower.progress->events = 0;
  follower.progress->state = Progress::kRunning;
  process.serial = (header.flags & events::kReplaySerial) != 0;
  process.dual = OpenGrowingLog(*follower.progress);
  Advance();
  return true;
}

bool IsBeingDebugged() { return follower.progress->debugging != 0; }

const replay::Record& AwaitRecord(const Attempt& attempt) {
  for (;;) {
    PassTurn();
    if (!WaitForTurn()) CallAfterEnd(attempt);
    if (!IsRecordOf(signal_record)) break;
    RepeatSignal();
  }
  const bool same = attempt.marker != nullptr
                        ? IsRecordOf(*attempt.marker)
                        : IsRecordOf(attempt.site) && follower.current.arguments == attempt.arguments;
  if (!same) Diverge(Progress::kOtherCall, attempt);
  return follower.current;
}

void FinishRecord() {
  std::atomic<uint64_t>& events = follower.progress->events;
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
  Conclude(Progress::kDiverged, problem, attempt);
}

void HoldBackCrash() {
  const int number = static_cast<int>(follower.ending.value);
  if (follower.ending.kind != ReplayEnding::kSignal || !replay::IsCrash(number) || process.serial) return;
  const Bypass bypass;
  struct sigaction action {};
  sigaction(number, nullptr, &action);
  if (action.sa_handler != SIG_DFL) return;
  action.sa_handler = WaitAndCrash;
  action.sa_flags = SA_RESETHAND;
  sigaction(number, &action, nullptr);
}

}  // namespace jankbox::shim
