// The output of every trigger. Triggers only decide: they read no clock and do no I/O.
#pragma once

#include <vector>

#include "events/glitch.h"

namespace jankbox::agent {

struct GlitchUpdate {
  events::Glitch glitch;
  bool is_new = true;  // If false, this revises an earlier glitch, most often to give its end.
};
using GlitchQueue = std::vector<GlitchUpdate>;

inline bool IsSameGlitch(const events::Glitch& a, const events::Glitch& b) {
  return a.kind == b.kind && a.start == b.start && a.client == b.client && a.tid == b.tid &&
         a.frame == b.frame && a.device == b.device;
}

}  // namespace jankbox::agent
