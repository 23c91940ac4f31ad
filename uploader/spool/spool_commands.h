// The actions of `jankbox spool`. They are safe beside a running agent, and never repair a spool.
#pragma once

#include <string>

#include "base/result.h"

namespace jankbox::uploader {

Status PrintSpool(const std::string& state_dir, bool json);
Status RetrySpool(const std::string& state_dir, bool json);
// Writes ID.tar for each staged bundle. If some are damaged, it names them, writes the rest, and fails.
Status ExportSpool(const std::string& state_dir, const std::string& out_dir, bool json);

}  // namespace jankbox::uploader
