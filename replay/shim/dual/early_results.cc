#include "replay/shim/dual/early_results.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "replay/shim/dual/early_calls.h"
#include "replay/shim/kernel.h"
#include "replay/shim/system/environment.h"

namespace jankbox::shim {
namespace {

using replay::EarlyResults;

struct Reuse {
  EarlyResults* shared = nullptr;
  uint64_t event = 0;
  // The server has run ahead past this event, and it is not yet known whether the event is one that allows
  // that.
  bool is_behind = false;
};

constinit Reuse reuse;

bool HasStoppedReusing() { return reuse.shared->next_undecided.load() == EarlyResults::kClosed; }

// Reads bytes that were already sent to the server. They are in the pipe, or on their way into it.
long ReadReservedInput(char* buffer, size_t size) {
  size_t done = 0;
  while (done < size) {
    const long count = Syscall(SYS_read, STDIN_FILENO, buffer + done, size - done);
    if (count > 0) {
      done += count;
    } else if (count == -EAGAIN) {
      pollfd input{STDIN_FILENO, POLLIN, 0};
      Syscall(SYS_ppoll, &input, 1, nullptr, nullptr, 0);
    } else if (count != -EINTR) {
      break;
    }
  }
  return static_cast<long>(done);
}

}  // namespace

bool OpenEarlyResults() {
  const char* variable = FindVariable(replay::kDualVariable);
  if (variable == nullptr) return false;
  const long fd = Syscall(SYS_openat, AT_FDCWD, ValueOf(variable), O_RDWR | O_CLOEXEC);
  reuse.shared =
      reinterpret_cast<EarlyResults*>(MapForShim(static_cast<int>(fd), sizeof(EarlyResults), MAP_SHARED));
  Syscall(SYS_close, fd);
  return reuse.shared != nullptr;
}

void ClaimEvent() {
  if (HasStoppedReusing()) return;
  if (process.threaded || reuse.is_behind) return StopEarlyResults();
  uint64_t undecided = ++reuse.event;
  reuse.is_behind = !reuse.shared->next_undecided.compare_exchange_strong(undecided, reuse.event + 1);
}

std::optional<long> TakeEarlyResult(const Hook& hook, const Words& words) {
  if (HasStoppedReusing() || !reuse.is_behind) return std::nullopt;
  if (IsPlainOutput(hook, words)) {
    reuse.is_behind = false;
    return std::nullopt;
  }
  std::optional<replay::EarlyCall> call = AsEarlyCall(hook, words);
  if (!call) return std::nullopt;
  call->event = reuse.event;
  const EarlyResults::Entry& entry = reuse.shared->results[reuse.shared->taken % EarlyResults::kCapacity];
  if (entry.call != *call) return std::nullopt;
  reuse.is_behind = false;
  const long result = call->kind == replay::EarlyCall::kInput
                          ? ReadReservedInput(reinterpret_cast<char*>(words[1]), entry.size)
                          : ApplyEarlyResult(hook, words, {entry.bytes, entry.size});
  ++reuse.shared->taken;
  return result;
}

void StopEarlyResults() {
  if (reuse.shared != nullptr) reuse.shared->next_undecided = EarlyResults::kClosed;
}

}  // namespace jankbox::shim
