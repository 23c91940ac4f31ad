// Tells when all of trigger.report_keys have come to be down. They may be on different devices, as a phone's
// volume keys often are. It keeps nothing of any other key.
#pragma once

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

#include "config/key_chord.h"

namespace jankbox::agent {

class ChordTrigger {
 public:
  explicit ChordTrigger(config::KeyChord chord) : chord_(std::move(chord)) {}

  bool Includes(uint16_t code) const {
    return std::binary_search(chord_.begin(), chord_.end(), config::ChordCodeOf(code));
  }

  // Returns true once each time that the chord is completed.
  bool OnKey(int device, uint16_t code, bool down) {
    if (!Includes(code)) return false;
    const bool was_complete = IsComplete();
    down ? (void)down_.emplace(device, code) : (void)down_.erase({device, code});
    return !was_complete && IsComplete();
  }

  // Releases every key of a device that was unplugged or has lost events.
  void Release(int device) {
    std::erase_if(down_, [&](const auto& key) { return key.first == device; });
  }

 private:
  bool IsComplete() const {
    return std::all_of(chord_.begin(), chord_.end(), [&](uint16_t wanted) {
      return std::any_of(down_.begin(), down_.end(),
                         [&](const auto& key) { return config::ChordCodeOf(key.second) == wanted; });
    });
  }

  config::KeyChord chord_;
  std::set<std::pair<int, uint16_t>> down_;
};

}  // namespace jankbox::agent
