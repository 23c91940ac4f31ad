// A backup is a folder laid out as a data folder is, with a list of each file's hash in the form that
// sha256sum reads. The list is written last, so a folder without it is an unfinished backup.
#pragma once

#include <string>
#include <vector>

#include "backend/objects/references.h"
#include "bundle/read/byte_source.h"

namespace jankbox::backend {

// What the path of an object in a backup starts with; its key follows.
inline constexpr std::string_view kBackupStorePrefix = "store/";

// Each `key` is a path within the backup.
Status WriteBackupList(const std::string& folder, const std::vector<ObjectRef>& files);
// Reads the list, and checks every file against it.
Result<std::vector<ObjectRef>> VerifyBackup(const std::string& folder);

Result<std::string> HashOfFile(const std::string& path);

bool IsBackup(const std::string& folder);

}  // namespace jankbox::backend
