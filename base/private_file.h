// Output that holds raw user data, which only the user who asked for it may read.
#pragma once

#include <string>

#include "base/files.h"
#include "base/result.h"

namespace jankbox {

// Opens an empty file for writing. A regular file at `path` is replaced, because its owner and whoever has it
// open could otherwise read the new content. A link, pipe or device is written through.
Result<Fd> CreatePrivateFile(const std::string& path);

// Returns a draft that only its owner can read. Under sudo, that is the user who ran sudo.
Result<DraftFile> MakePrivateDraft(const std::string& folder);

// Takes all access to a regular file from everyone but its owner, and leaves any other kind alone.
Status MakePrivate(int fd);

// Under sudo, gives a file or folder that this process has just made to the user who ran sudo, who could
// otherwise not read it. If that fails, it stays root's.
void GiveToSudoUser(int fd);

}  // namespace jankbox
