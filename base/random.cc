#include "base/random.h"

#include <sys/random.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/text.h"

namespace jankbox {

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  for (size_t filled = 0; filled < count;) {
    const ssize_t got = TEMP_FAILURE_RETRY(getrandom(&bytes[filled], count - filled, 0));
    if (got < 0) {
      // Continuing would produce guessable secrets.
      perror("jankbox: getrandom");
      abort();
    }
    filled += got;
  }
  return bytes;
}

std::string RandomHex(size_t digits) { return Hex(RandomBytes((digits + 1) / 2)).substr(0, digits); }

double RandomFraction() {
  uint32_t value = 0;
  memcpy(&value, RandomBytes(sizeof value).data(), sizeof value);
  return value / 0x1p32;
}

}  // namespace jankbox
