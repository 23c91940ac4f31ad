// What `jankbox spool` prints and writes. Both work beside a running agent, and change nothing in its spool.
#pragma once

#include <string>

#include "base/result.h"

namespace jankbox::uploader {

Status PrintSpool(const std::string& state_dir, bool json);
// Writes ID.tar for each staged bundle. A damaged one is named and the rest are written, but it fails then.
Status ExportSpool(const std::string& state_dir, const std::string& out_dir, bool json);

}  // namespace jankbox::uploader
