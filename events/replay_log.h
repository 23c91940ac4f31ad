// Turns a live replay log into a finished one. `live` is a mapping of the whole memory file. Its program may
// still be writing to it, and its content may be hostile.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "events/replay_layout.h"

namespace jankbox::events {

// Returns why the log would not replay, as a clause such as "the program called fork", or an empty string if
// it would.
std::string WhyNotReplayable(std::string_view live);

// Returns the finished log. Fails, with the clause of WhyNotReplayable as its message, when the log would not
// replay. With the ending kUnreplayable it instead returns the records so far and the reason, for inspection.
Result<std::string> SealReplayLog(std::string_view live, ReplayEnding ending);
// Like SealReplayLog, but writes to the empty file `fd`.
Status SealReplayLogTo(std::string_view live, ReplayEnding ending, int fd);

uint64_t ReplayChecksum(std::string_view bytes);

}  // namespace jankbox::events
