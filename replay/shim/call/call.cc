#include "replay/shim/call/call.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <span>

#include "replay/shim/dual/early_calls.h"
#include "replay/shim/dual/early_results.h"
#include "replay/shim/kernel.h"
#include "replay/shim/log/reader.h"
#include "replay/shim/log/serial.h"
#include "replay/shim/log/writer.h"
#include "replay/shim/sdk_bridge.h"
#include "replay/shim/system/signals.h"

extern "C" [[gnu::weak]] const char* __asan_region_is_poisoned(const void* start, size_t size);
extern "C" [[gnu::weak]] void __asan_loadN(const void* start, size_t size);

namespace jankbox::shim {
namespace {

using replay::Progress;
using replay::Tag;

// A longer text is logged by its hash. Three texts of this size fit in kMaxArguments.
constexpr size_t kMaxText = 300;
constexpr size_t kPreviewSize = 32;

constinit Hook call_start("enter");
constinit Lock output_lock;

// TSan would see a memcpy into a FILE's buffer but not the FILE's lock, and so report a false race.
void CopyHiddenFromTsan(void* to, std::string_view from) {
  auto* out = static_cast<volatile char*>(to);
  for (const char byte : from) *out++ = byte;
}

// ASan checks the buffer of a write in its own interceptor, which a replay never reaches, so the check is
// made here.
void CheckReadWithAsan(const iovec& part) {
  if (__asan_region_is_poisoned == nullptr || !Replaying()) return;
  if (const char* bad = __asan_region_is_poisoned(part.iov_base, part.iov_len))
    __asan_loadN(bad, static_cast<const char*>(part.iov_base) + part.iov_len - bad);
}

}  // namespace

Call::Call(Hook& hook, const void* caller) : hook_(hook) {
  errno_ = errno;
  active_ = IsProgramCall(caller);
  errno = errno_;
  if (!active_) return;
  self.depth = 1;
  SignalFence();
  // A full log may take records again before this call returns, if another thread makes a checkpoint.
  wants_arguments_ = Replaying() || IsLogging() || (process.threaded && !IsAbandoned());
}

void Call::Put(Tag tag, uint64_t number) {
  *end_++ = static_cast<char>(tag);
  end_ = replay::PutVarint(end_, number);
}

void Call::Put(const void* bytes, size_t size) {
  end_ = std::copy_n(static_cast<const char*>(bytes), size, end_);
}

Call& Call::Number(int64_t value) {
  constexpr int kFirst = static_cast<int>(Tag::kSmallNumbers);
  if (value >= 0 && value <= UINT8_MAX - kFirst) {
    *end_++ = static_cast<char>(kFirst + value);
  } else {
    Put(Tag::kNumber, replay::Zigzag(value));
  }
  return *this;
}

Call& Call::Text(const char* text) {
  if (text == nullptr) {
    *end_++ = static_cast<char>(Tag::kNull);
    return *this;
  }
  const size_t size = std::strlen(text);
  if (size > kMaxText) return Data(text, size);
  Put(Tag::kText, size);
  Put(text, size);
  return *this;
}

Call& Call::Data(const void* bytes, size_t size) {
  const iovec whole{const_cast<void*>(bytes), size};
  return Data(&whole, 1);
}

Call& Call::Data(const iovec* parts, size_t count) {
  uint64_t hash = 0;
  uint64_t size = 0;
  std::string_view preview;
  for (const iovec& part : std::span(parts, parts != nullptr && count <= IOV_MAX ? count : 0)) {
    if (part.iov_base == nullptr) continue;
    CheckReadWithAsan(part);
    size += part.iov_len;
    // A patch checks its results as a whole, and hashes do not compress.
    if (process.shipping) continue;
    if (wants_arguments_) hash = XXH3_64bits_withSeed(part.iov_base, part.iov_len, hash);
    if (preview.empty())
      preview = {static_cast<const char*>(part.iov_base), std::min(part.iov_len, kPreviewSize)};
  }
  size_ += size;
  Put(Tag::kData, size);
  Put(&hash, sizeof hash);
  end_ = replay::PutVarint(end_, preview.size());
  Put(preview.data(), preview.size());
  return *this;
}

// Serial mode needs no start event: the turn does not pass before a call starts, which already orders the
// start.
bool Call::HasStartEvent() const {
  return process.threaded && !process.serial && (hook_.traits & kReleases) != 0;
}

long Call::Fetch() {
  if (HasStartEvent()) {
    AwaitRecord({hook_, arguments(), fatal_signal_, &call_start});
    FinishRecord();
  }
  const replay::Record& record = AwaitRecord({hook_, arguments(), fatal_signal_});
  payload_ = replay::Cursor(record.payload);
  if (record.error != 0) errno_ = static_cast<int>(record.error);
  return result_ = record.result;
}

void Call::Enter() {
  if (self.deferred_signals != 0) DeliverDeferredSignals();
  if (process.dual) ClaimEvent();
  if (HasStartEvent()) {
    BeginRecord(call_start, {}, 0, 0);
    CommitRecord();
  }
  begin_ns_ = TraceClock();
  if (writes_output_) {
    // No signal handler may run during this call, since the handler's output would come before this call's in
    // the log, but after it in reality.
    GiveUpTurn();
    TakeOutputLock();
  } else if ((hook_.traits & kBlocks) != 0) {
    Block();
  } else if (process.serial) {
    ShareTurn();
  }
  self.in_real_call = true;
  SignalFence();
  errno = 0;
}

void Call::Block() {
  GiveUpTurn();
  self.interruptible = true;
  SignalFence();
  if (self.deferred_signals != 0) DeliverDeferredSignals();
  if (self.must_interrupt) StartInterrupting();
}

long Call::Leave(long result) {
  self.interruptible = self.in_real_call = false;
  SignalFence();
  const int error = errno;
  if (error != 0) errno_ = error;
  if (self.must_interrupt) StopInterrupting();
  if (process.serial) TakeTurn();
  BeginRecord(hook_, arguments(), result, error);
  return result_ = result;
}

std::string_view Call::Blob(const void* bytes, size_t size) {
  std::string_view item(static_cast<const char*>(bytes), size);
  if (Replaying()) {
    Require(payload_.Item(item));
  } else {
    BeginItem(size);
    Append(bytes, size);
  }
  return item;
}

void Call::Bytes(void* bytes, size_t size) {
  size_ += size;
  const std::string_view item = Blob(bytes, size);
  Require(item.size() == size);
  if (!Replaying() || size == 0) return;
  if (self.in_stdio && process.threaded) return CopyHiddenFromTsan(bytes, item);
  std::memcpy(bytes, item.data(), size);
}

int64_t Call::Transfer(int64_t value) {
  char bytes[replay::kMaxVarint];
  const char* end = replay::PutVarint(bytes, replay::Zigzag(value));
  return replay::FromZigzag(replay::Cursor(Blob(bytes, end - bytes)).Varint());
}

char* Call::String(const char* text) {
  const std::string_view item = Blob(text, text == nullptr || Replaying() ? 0 : std::strlen(text) + 1);
  Require(item.empty() || item.back() == '\0');
  return item.empty() ? nullptr : const_cast<char*>(item.data());
}

void Call::Require(bool condition, Progress::Problem problem) {
  if (!condition && Replaying()) Diverge(problem, {hook_, arguments()});
}

void Call::Finish() {
  if (!active_) return;
  if (process.dual) TrackStandardDescriptors(hook_, arguments(), result_);
  if (Replaying()) {
    std::string_view unused;
    Require(!payload_.Item(unused));
    FinishRecord();
  } else {
    CommitRecord();
    ReleaseOutputLock();
    if (begin_ns_ != 0) TraceCall(hook_, size_, result_, errno_, begin_ns_);
  }
  FinishWithoutRecord();
}

void Call::FinishWithoutRecord() {
  active_ = false;
  errno = errno_;
  SignalFence();
  self.depth = 0;
}

void Call::FinishLog() {
  active_ = false;
  return Replaying() ? FinishRecord() : CommitLastRecord();
}

void TakeOutputLock() {
  if (!process.threaded) return;
  output_lock.Take();
  self.has_output_lock = true;
}

void ReleaseOutputLock() {
  if (!self.has_output_lock) return;
  self.has_output_lock = false;
  output_lock.Release();
}

}  // namespace jankbox::shim
