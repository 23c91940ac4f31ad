#pragma once

#include <unistd.h>

#include <cstddef>

#include "base/clock.h"

namespace jankbox::fleet {

// One line on stderr, if that is a terminal. Clear it before printing anything else.
class ProgressBar {
 public:
  ~ProgressBar() { Clear(); }

  void Show(size_t done, size_t total);
  void Clear();

 private:
  const bool on_terminal_ = isatty(STDERR_FILENO) != 0;
  const Nanos began_ = MonoNow();
  Nanos drawn_ = 0;  // Zero while it is not on the screen.
};

}  // namespace jankbox::fleet
