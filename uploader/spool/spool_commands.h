// What `jankbox spool` does. All of it works beside a running agent, and none of it repairs a spool.
#pragma once

#include <string>

#include "base/result.h"

namespace jankbox::uploader {

Status PrintSpool(const std::string& state_dir, bool json);
Status RetrySpool(const std::string& state_dir, bool json);
// Writes ID.tar for each staged bundle. A damaged one is named and the rest are written, but it fails then.
Status ExportSpool(const std::string& state_dir, const std::string& out_dir, bool json);

}  // namespace jankbox::uploader
