// What a patch does, for people and for programs.
#pragma once

#include <cstdint>
#include <string>

#include "base/json/json.h"
#include "replay/ship/manifest.h"

namespace jankbox::ship {

// The counts that pack and apply print.
struct Summary {
  bool by_log = false;
  uint64_t patch_bytes = 0;
  uint64_t result_bytes = 0;
  uint64_t created = 0;
  uint64_t changed = 0;
  uint64_t removed = 0;

  static Summary Of(const Manifest& manifest, uint64_t patch_bytes);

  // Such as "1 changed, 2 removed (6 MiB), as a log of 2 KiB".
  std::string Text() const;
  JsonValue::Members Json() const;
};

}  // namespace jankbox::ship
