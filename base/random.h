// Random values from the kernel's generator, which is fit for keys and tokens.
#pragma once

#include <cstddef>
#include <string>

namespace jankbox {

std::string RandomBytes(size_t count);
std::string RandomHex(size_t digits);
double RandomFraction();  // In [0, 1).

}  // namespace jankbox
