#pragma once

#include <string>

#include "base/result.h"
#include "config/settings.h"
#include "events/window.h"

namespace jankbox::uploader {

// Copies the live log that came with a window, while its program may still be writing. An error's message
// is a clause that says why the bundle's replay events are a trace only.
Result<std::string> FinishReplayLog(int live_fd, const events::WindowReplayLog& wanted,
                                    const config::Settings::Replay& rules);

}  // namespace jankbox::uploader
