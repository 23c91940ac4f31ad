// Writes the live log (events/replay_layout.h). Between BeginRecord and CommitRecord a thread has it to
// itself.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "replay/shim/call/hook.h"

namespace jankbox::shim {

// Opens and empties the log at `path`, which this process may have begun before an exec. `serial` turns
// serial mode on even if the recorder did not.
bool OpenLiveLog(const char* path, std::string_view executable, bool serial);
// Returns false while records are dropped, because the log is full or was abandoned.
bool IsLogging();
bool IsAbandoned();
// Marks the log as not replayable, because of `reason` and `detail`, which are joined. The program runs on.
void Abandon(std::string_view reason, std::string_view detail = {});

void BeginRecord(Hook& hook, std::string_view arguments, int64_t result, int error);
void BeginItem(size_t size);
void Append(const void* bytes, size_t size);
void CommitRecord();
// Commits, and keeps every other thread out from now on.
void CommitLastRecord();

bool IsCheckpointDue();
// Makes this thread's next record a point that replay can start from.
void MarkCheckpoint();

// Call the first before an exec, so that the next program can open the log again, and the second if the exec
// fails.
void AwaitNextProgram();
void ResumeThisProgram();

}  // namespace jankbox::shim
