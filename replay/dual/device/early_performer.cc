#include "replay/dual/device/early_performer.h"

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

Result<EarlyPerformer> EarlyPerformer::Open(bool enabled) {
  EarlyPerformer performer;
  performer.file_ = JB_TRY(MakeFixedMemoryFile("jankbox-dual", sizeof(EarlyResults)));
  performer.mapping_ = JB_TRY(Mapping::ReadWrite(performer.file_.get(), sizeof(EarlyResults)));
  performer.shared().frontier = enabled ? 1 : EarlyResults::kClosed;
  return performer;
}

Status EarlyPerformer::Take(const protocol::EarlyAsk& ask) {
  const uint32_t most = ask.kind == EarlyCall::kRandom ? kMaxEarlyRandom : kMaxEarlyInput;
  const bool is_sized = ask.kind == EarlyCall::kRandom || ask.kind == EarlyCall::kInput;
  if (ask.event >= EarlyResults::kClosed - 1 ||
      !(ask.kind == EarlyCall::kClock || (is_sized && ask.parameter > 0 && ask.parameter <= most))) {
    return Fail("the server asked for something other than a clock, randomness or standard input");
  }
  waiting_ = EarlyCall{ask.event, static_cast<EarlyCall::Kind>(ask.kind), ask.parameter};
  return {};
}

std::optional<std::string> EarlyPerformer::ResultOf(const EarlyCall& call, InputRelay& input) const {
  if (call.kind == EarlyCall::kClock) return ReadClockEarly(static_cast<clockid_t>(call.parameter), program_);
  if (call.kind == EarlyCall::kRandom) return RandomBytes(call.parameter);
  const std::optional<std::string_view> bytes = input.Peek(call.parameter);
  return bytes ? std::optional<std::string>(*bytes) : std::nullopt;
}

std::optional<protocol::EarlyAnswer> EarlyPerformer::Perform(InputRelay& input) {
  while (waiting_ && performed_ - shared().taken < EarlyResults::kCapacity) {
    const EarlyCall call = *waiting_;
    uint64_t frontier = shared().frontier;
    if (frontier > call.event) break;
    std::optional<std::string> bytes = ResultOf(call, input);
    if (!bytes) break;
    EarlyResults::Entry& entry = shared().results[performed_ % EarlyResults::kCapacity];
    entry.call = call;
    entry.size = static_cast<uint32_t>(bytes->size());
    if (call.kind != EarlyCall::kInput) bytes->copy(entry.bytes, sizeof entry.bytes);
    // If the program has begun a call meanwhile, the result may be older than that call's.
    if (!shared().frontier.compare_exchange_strong(frontier, call.event + 1)) continue;
    if (call.kind == EarlyCall::kInput) input.Promise();
    ++performed_;
    waiting_.reset();
    return protocol::EarlyAnswer{call.event, std::move(*bytes)};
  }
  if (waiting_ && shared().frontier > waiting_->event) waiting_.reset();
  return std::nullopt;
}

}  // namespace jankbox::replay
