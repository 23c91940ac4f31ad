// glibc's stdio makes its system calls directly, where no preloaded library sees them. But it reaches them
// through a table of functions, which the shim patches. So a FILE stays glibc's own, with its buffering, wide
// characters and unlocked macros, and only its reads, writes, seeks and closes become events.
#pragma once

namespace jankbox::shim {

class Call;

void HookStdio();

// Transfers, for a checkpoint, how the program's FILEs are buffered and what they have read ahead.
void TransferFileStates(Call& call, bool restore);

}  // namespace jankbox::shim
