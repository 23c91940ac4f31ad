#include "replay/dual/device/early_call_runner.h"

#include <algorithm>
#include <ctime>

#include "base/clock.h"
#include "base/random.h"

namespace jankbox::replay {
namespace {

constexpr clockid_t kEarlyClocks[] = {
    CLOCK_REALTIME,      CLOCK_MONOTONIC, CLOCK_PROCESS_CPUTIME_ID, CLOCK_REALTIME_COARSE,
    CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME,  CLOCK_MONOTONIC_COARSE,   CLOCK_TAI};

std::optional<std::string> ReadClockEarly(clockid_t clock, pid_t program) {
  timespec time{};
  if (std::ranges::count(kEarlyClocks, clock) == 0 ||
      (clock == CLOCK_PROCESS_CPUTIME_ID && clock_getcpuclockid(program, &clock) != 0) ||
      clock_gettime(clock, &time) != 0) {
    return std::nullopt;
  }
  const Nanos now = Nanos{time.tv_sec} * kSecond + time.tv_nsec;
  return std::string(reinterpret_cast<const char*>(&now), sizeof now);
}

}  // namespace

Result<EarlyCallRunner> EarlyCallRunner::Open(bool enabled) {
  EarlyCallRunner runner;
  runner.file_ = JB_TRY(MakeFixedMemoryFile("jankbox-dual", sizeof(EarlyResults)));
  runner.mapping_ = JB_TRY(Mapping::ReadWrite(runner.file_.get(), sizeof(EarlyResults)));
  runner.shared().next_undecided = enabled ? 1 : EarlyResults::kClosed;
  return runner;
}

Status EarlyCallRunner::OnRequest(const protocol::EarlyRequest& request) {
  const uint32_t most = request.kind == EarlyCall::kRandom ? kMaxEarlyRandom : kMaxEarlyInput;
  const bool is_sized = request.kind == EarlyCall::kRandom || request.kind == EarlyCall::kInput;
  if (request.event >= EarlyResults::kClosed - 1 ||
      !(request.kind == EarlyCall::kClock ||
        (is_sized && request.parameter > 0 && request.parameter <= most))) {
    return Fail("the server asked for something other than a clock, randomness or standard input");
  }
  waiting_ = EarlyCall{request.event, static_cast<EarlyCall::Kind>(request.kind), request.parameter};
  return {};
}

std::optional<std::string> EarlyCallRunner::ResultOf(const EarlyCall& call, InputRelay& input) const {
  if (call.kind == EarlyCall::kClock) return ReadClockEarly(static_cast<clockid_t>(call.parameter), program_);
  if (call.kind == EarlyCall::kRandom) return RandomBytes(call.parameter);
  const std::optional<std::string_view> bytes = input.Peek(call.parameter);
  return bytes ? std::optional<std::string>(*bytes) : std::nullopt;
}

std::optional<protocol::EarlyAnswer> EarlyCallRunner::Perform(InputRelay& input) {
  while (waiting_ && performed_ - shared().taken < EarlyResults::kCapacity) {
    const EarlyCall call = *waiting_;
    uint64_t next_undecided = shared().next_undecided;
    if (next_undecided > call.event) break;
    std::optional<std::string> bytes = ResultOf(call, input);
    if (!bytes) break;
    EarlyResults::Entry& entry = shared().results[performed_ % EarlyResults::kCapacity];
    entry.call = call;
    entry.size = static_cast<uint32_t>(bytes->size());
    if (call.kind != EarlyCall::kInput) bytes->copy(entry.bytes, sizeof entry.bytes);
    // If the program has begun a call meanwhile, the result may be older than that call's.
    if (!shared().next_undecided.compare_exchange_strong(next_undecided, call.event + 1)) continue;
    if (call.kind == EarlyCall::kInput) input.Reserve();
    ++performed_;
    waiting_.reset();
    return protocol::EarlyAnswer{call.event, std::move(*bytes)};
  }
  if (waiting_ && shared().next_undecided > waiting_->event) waiting_.reset();
  return std::nullopt;
}

}  // namespace jankbox::replay
