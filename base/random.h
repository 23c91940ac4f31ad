#pragma once

#include <cstddef>
#include <string>

namespace jankbox {

// From the kernel's generator: fit for keys and tokens.
std::string RandomBytes(size_t count);
std::string RandomHex(size_t digits);
double RandomFraction();  // In [0, 1).

}  // namespace jankbox
