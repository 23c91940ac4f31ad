// Recording in serial mode: only the thread that has the turn runs the program's code, and the turn passes
// only inside calls. The order of events then fixes the order of every memory access.
#pragma once

namespace jankbox::shim {

// Each does nothing outside serial mode, or when the thread is already in the state that it asks for.
void TakeTurn();
void GiveUpTurn();
// For calls that do not block: gives up the turn now and then, if another thread is waiting.
void ShareTurn();

// Ends serial mode, when the log is abandoned.
void LetAllThreadsRun();

}  // namespace jankbox::shim
