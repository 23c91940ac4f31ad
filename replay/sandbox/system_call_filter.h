// The system calls that a program in the sandbox may make. The shim answers a replayed program's calls from
// the log, so the kernel has to serve only the loader, libc, the checkers and qemu-user.
#pragma once

#include "base/fd.h"
#include "base/result.h"

namespace jankbox::replay {

// Returns a memory file with a seccomp program, as bubblewrap's --seccomp reads it. A call that is not listed
// fails with ENOSYS, and one through another architecture's interface ends the process.
Result<Fd> MakeSystemCallFilter(bool for_debugger);

}  // namespace jankbox::replay
