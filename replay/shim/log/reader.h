// Reads a finished log in replay. Events happen in the log's order: a thread waits until the next record is
// its own, and has the log to itself until it passes the turn on.
#pragma once

#include <string_view>

#include "replay/log/record.h"
#include "replay/log/shim_interface.h"
#include "replay/shim/call/hook.h"

namespace jankbox::shim {

// Opens the descriptors of replay/log/shim_interface.h. The runner has checked the log.
bool OpenFinishedLog();

bool IsBeingDebugged();

// What this thread is doing, for the report if the log disagrees.
struct Attempt {
  Hook& hook;
  std::string_view arguments;
  int fatal_signal = 0;    // The signal that the call sends, if it can kill the process.
  Hook* marker = nullptr;  // If set, the record to await instead of the call's own. It has no arguments.
};

// Waits for this thread's next record, and runs the handlers of any signals that come first. It does not
// return if the record is of another call, or if the log is over.
const replay::Record& AwaitRecord(const Attempt& attempt);
// Marks the current record as repeated. In serial mode the thread keeps the turn until PassTurn.
void FinishRecord();
// Does nothing unless this thread has the turn.
void PassTurn();

[[noreturn]] void Diverge(replay::Progress::Problem problem, const Attempt& attempt);

// Makes a thread that repeats the logged crash wait until the others have made their last calls.
void DelayCrashUntilLogEnd();

}  // namespace jankbox::shim
