// Decides which staged bundles are worth least.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/wire.h"
#include "bundle/read/byte_source.h"
#include "events/glitch.h"

namespace jankbox::uploader {

// A bundle's worst glitch of one kind in one app, or on one disk.
struct WorstGlitch {
  events::GlitchKind kind{};
  std::string subject;
  Nanos length = 0;  // As events::SeverityOf gives it, so kNever for a crash, an OOM kill or a reset.
  JB_WIRE_FIELDS(kind, subject, length)
};

// Reads only the manifest, so the subjects are no more revealing than the bundle. Returns nothing for a
// bundle that cannot be read.
std::vector<WorstGlitch> WorstGlitchesOf(bundle::ByteSource bundle);

struct EvictionCandidate {
  bool is_report = false;
  bool set_aside = false;
  std::vector<WorstGlitch> glitches;
};

// Takes bundles from the oldest to the newest, and returns their indexes from the least valuable to the most.
// Evicting the first ones does not change the order of the rest.
std::vector<size_t> EvictionOrder(std::span<const EvictionCandidate> bundles);

}  // namespace jankbox::uploader
