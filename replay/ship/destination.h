// Where pack's patch goes. It is checked before the command runs, since a run cannot be had again.
#pragma once

#include <string>

#include "replay/ship/patch_writer.h"

namespace jankbox::ship {

// Where the patch goes. It is checked before the command runs, since the command cannot be run again.
class Destination {
 public:
  // "-" is stdout. If that is where the patch goes, descriptor 1 is a copy of stderr from here on, so that
  // nothing else can get into the patch.
  static Result<Destination> Prepare(const std::string& path);

  // A regular file appears whole or not at all. On failure the patch is kept elsewhere, and the error says
  // where.
  Status Deliver(const PatchFile& patch) const;

 private:
  std::string path_;
  Fd stream_;  // Not open if the destination is a regular file.
};

}  // namespace jankbox::ship
