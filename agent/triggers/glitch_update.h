#pragma once

#include <vector>

#include "events/glitch.h"

namespace jankbox::agent {

// What triggers put out. They decide only; they read no clock and do no I/O.
struct GlitchUpdate {
  events::Glitch glitch;
  bool is_new = true;  // Otherwise it revises one that was announced before, most often with its end.
};
using GlitchQueue = std::vector<GlitchUpdate>;

inline bool IsSameGlitch(const events::Glitch& a, const events::Glitch& b) {
  return a.kind == b.kind && a.start == b.start && a.client == b.client && a.tid == b.tid &&
         a.frame == b.frame && a.device == b.device;
}

}  // namespace jankbox::agent
