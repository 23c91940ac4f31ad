// Starts the shim, and takes its own variables out of the environment.
#pragma once

namespace jankbox::shim {

// Runs at the first hooked call, since other libraries' constructors come before the shim's. It does nothing
// until libc is ready, so the calls with which a sanitizer sets itself up are not logged.
void Start();

// Steps of the start that are defined beside the hooks that they concern.
void WatchExitAndFork();
void WatchThreadEnd();  // Makes the end of the calling thread an event.
void RedirectOpenSslRandomness();

// Returns the null-terminated list of NAME=VALUE that a program needs in order to go on recording after an
// exec.
char* const* RecordingVariables();
// The path that opens the live log.
const char* LiveLogPath();

}  // namespace jankbox::shim
