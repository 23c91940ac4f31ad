// The calls that the server of a dual run can finish before the device has made them. Both sides use this
// file, so they agree on which calls those are and on what an early result means.
#pragma once

#include <optional>
#include <string_view>

#include "replay/log/dual_interface.h"
#include "replay/shim/call/table.h"

namespace jankbox::shim {

// Returns nullopt if the call cannot be performed early. The result's `event` is left at 0.
std::optional<replay::EarlyCall> AsEarlyCall(const Hook& hook, const Words& words);
// Fills in the call's outputs from the bytes of its early result, and gives what it returns.
long ApplyEarlyResult(const Hook& hook, const Words& words, std::string_view bytes);

// Returns whether the call writes to the standard output or error that the program began with.
bool IsPlainOutput(const Hook& hook, const Words& words);

// Must be called for every finished call, to learn when descriptors 0 to 2 are closed or replaced.
void TrackStandardDescriptors(const Hook& hook, std::string_view arguments, long result);

// Allocates the buffers of stdin and stdout. stdio would otherwise call fstat at their first use, which would
// hold up the server until the device got that far.
void PrepareStandardFiles();

}  // namespace jankbox::shim
