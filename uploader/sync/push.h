// `jankbox push`: uploads bundle files under this device's identity, bypassing the spool.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "config/settings.h"

namespace jankbox::uploader {

struct PushOptions {
  bool allow_raw = false;
  bool json = false;
};

// Prints what became of each file. A bad file is named and the rest go on; a server that cannot be reached
// after a few tries ends the run. Fails unless every file is stored.
Status PushBundles(const config::Settings& settings, const std::vector<std::string>& paths,
                   PushOptions options);

}  // namespace jankbox::uploader
