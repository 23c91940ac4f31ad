// The words that stand in a bundle for the codes in records. Each is empty for a code with no meaning.
#pragma once

#include <cstdint>
#include <string_view>

#include "events/records.h"

namespace jankbox::bundle {

std::string_view EventWord(events::Kind kind);  // For the app and task streams.
std::string_view StateWord(events::TaskState state);
std::string_view ContextWord(events::Context context);
std::string_view WaitWord(events::WaitKind kind);
std::string_view SignalWord(uint8_t number);
std::string_view OperationWord(events::Operation operation);
std::string_view FlagWords(uint8_t request_flags);
std::string_view FileOperationWord(events::FileOperation operation);
std::string_view FilesystemWord(events::Filesystem filesystem);
std::string_view StatusWord(uint8_t proc_state_letter);

}  // namespace jankbox::bundle
