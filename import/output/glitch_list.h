// The glitches of an import. A manifest has room for only so many, so the longest are kept.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "bundle/manifest/manifest.h"

namespace jankbox::importer {

class GlitchList {
 public:
  static constexpr size_t kMaxGlitches = 1000;

  explicit GlitchList(std::optional<Nanos> slow_io) : slow_io_(slow_io) {}

  void Add(bundle::Trigger trigger);

  bool IsSlow(Nanos latency) const { return slow_io_ && latency >= *slow_io_; }
  // Slow requests must be added in the order of their ends. Those that overlap on a device make one glitch.
  void AddSlowRequest(const std::string& device, Nanos end, Nanos latency, uint32_t pid, uint32_t tid);

  // Fills in the triggers, and the count of those left out.
  void MoveInto(bundle::Manifest& manifest);

 private:
  struct DeviceStall {
    bundle::Trigger slowest;
    Nanos end = 0;
  };

  const std::optional<Nanos> slow_io_;
  std::vector<bundle::Trigger> kept_;  // A heap, with the shortest on top.
  std::map<std::string, DeviceStall> stalls_;
  uint64_t left_out_ = 0;
};

}  // namespace jankbox::importer
