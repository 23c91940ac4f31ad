// The kernel's events name threads by their ids in the initial PID namespace, and no process inside another
// namespace can translate those.
#pragma once

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::agent {

// Fails if this process is inside a PID namespace.
Status CheckSeesKernelIds();

// Fails if what `settings` would record here could only get the wrong thread ids. Where tracefs is out of
// reach anyway, apps and /proc are still recorded.
Status CheckPidNamespace(const config::Settings& settings);

}  // namespace jankbox::agent
