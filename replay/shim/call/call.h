// One call by the program, which is one event. The same code serves recording and replay:
//
//   Call call(hook, JB_CALLER);
//   if (!call) return real(fd, buffer, size);
//   call.Number(fd);                                       // Arguments: logged, or compared with the log.
//   long result = call.Run([&] { return real(...); });     // Performed and logged, or taken from the log.
//   if (result > 0) call.Bytes(buffer, result);            // The payload: logged, or filled in.
//
// From Run to the destructor the thread has the log to itself, so that part must not block.
#pragma once

#include <sys/uio.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "replay/log/record.h"
#include "replay/log/shim_interface.h"
#include "replay/shim/call/hook.h"
#include "replay/shim/state.h"

namespace jankbox::shim {

class Call {
 public:
  Call(Hook& hook, const void* caller);
  Call(const Call&) = delete;
  ~Call() { Finish(); }

  // Returns false when the call is not to be logged, and should go straight to libc.
  explicit operator bool() const { return active_; }

  Call& Number(int64_t value);
  Call& Text(const char* text);
  Call& Data(const void* bytes, size_t size);  // The log holds only the data's size, hash and start.
  Call& Data(const iovec* parts, size_t count);

  // Declares that the call writes to the program's standard output or error. Such calls run one at a time, so
  // that the log has them in their true order.
  void WritesOutput() { writes_output_ = true; }
  void Sends(int signal) { fatal_signal_ = signal; }

  template <std::invocable Real>
  long Run(Real real) {
    if (Replaying()) return Fetch();
    Enter();
    return Leave(static_cast<long>(real()));
  }
  // Runs an event that has no real call to perform.
  long Run(long result) {
    return Run([=] { return result; });
  }
  // `real` must call this before it blocks, if the hook lacks kBlocks.
  static void Block();

  // The steps of Run, for a call that cannot be wrapped in a lambda: Fetch in replay, Enter and Leave in
  // recording.
  long Fetch();
  void Enter();
  long Leave(long result);

  void Bytes(void* bytes, size_t size);
  // Logs a number of any width, or fills it in from the log.
  template <class T>
  void Value(T& value) {
    value = static_cast<T>(Transfer(Replaying() ? 0 : static_cast<int64_t>(value)));
  }
  int64_t Transfer(int64_t value);
  // In replay, Blob and String return bytes inside the log, which stay valid for good.
  std::string_view Blob(const void* bytes, size_t size);
  char* String(const char* text);  // `text` may be null.

  // Ends the replay, unless `condition` holds.
  void Require(bool condition, replay::Progress::Problem problem = replay::Progress::kOtherPayload);
  void Finish();
  // Finishes the call as the log's last event: no thread can add another.
  void FinishLog();
  // Finishes a call that the server of a dual run has made ahead of the log.
  void FinishWithoutRecord();

  std::string_view arguments() const { return {arguments_, static_cast<size_t>(end_ - arguments_)}; }

 private:
  void Put(replay::Tag tag, uint64_t number);
  void Put(const void* bytes, size_t size);
  bool HasStartEvent() const;

  Hook& hook_;
  bool active_ = false;
  bool wants_arguments_ = false;
  bool writes_output_ = false;
  int fatal_signal_ = 0;
  int errno_ = 0;  // The errno that the program sees after the call.
  long result_ = 0;
  uint64_t size_ = 0;  // The bytes that the call read or wrote.
  int64_t begin_ns_ = 0;
  replay::Cursor payload_;
  char* end_ = arguments_;
  char arguments_[replay::kMaxArguments];
};

// Lets other threads write output while this one runs a signal's handler.
void ReleaseOutputLock();
void TakeOutputLock();

}  // namespace jankbox::shim
