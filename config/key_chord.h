// Parses and formats trigger.report_keys: keys that are held down together, as evdev codes.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace jankbox::config {

// Sorted, with no repeats. Empty is "off".
using KeyChord = std::vector<uint16_t>;

// Reads "volumeup+volumedown", "Ctrl + Alt + J", "KEY_POWER", "0x2f8", "off" and "".
Result<KeyChord> ParseKeyChord(std::string_view text);
std::string FormatKeyChord(const KeyChord& chord);

// Returns the code that stands for this key in a chord. A right-hand modifier maps to the left-hand one.
uint16_t ChordCodeOf(uint16_t code);

}  // namespace jankbox::config
