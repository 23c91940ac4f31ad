#include "report/fleet/progress_bar.h"

#include <utility>

#include "base/files.h"

namespace jankbox::fleet {

void ProgressBar::Show(size_t done, size_t total) {
  constexpr size_t kWidth = 24;
  const Nanos now = MonoNow();
  if (!on_terminal_ || (drawn_ != 0 && now - drawn_ < 100 * kMillisecond)) return;
  drawn_ = now;
  const size_t filled = kWidth * done / total;
  std::string line = Format("\r[{}{}] {} of {} bundles", std::string(filled, '#'),
                            std::string(kWidth - filled, '.'), done, total);
  if (done > 0 && now - began_ > kSecond) {
    const Nanos left = (now - began_) / static_cast<Nanos>(done) * static_cast<Nanos>(total - done);
    line += Format(", {} left", FormatDuration((left / kSecond + 1) * kSecond));
  }
  (void)WriteAll(STDERR_FILENO, line + "\033[K");
}

void ProgressBar::Clear() {
  if (std::exchange(drawn_, 0) != 0) (void)WriteAll(STDERR_FILENO, "\r\033[K");
}

}  // namespace jankbox::fleet
