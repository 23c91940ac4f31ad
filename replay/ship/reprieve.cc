#include "replay/ship/reprieve.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string_view>

namespace jankbox::ship {
namespace {

std::atomic<bool> was_signalled{false};

void AskForHaste(int number) {
  constexpr std::string_view kNotice =
      "jankbox: the command has run, so its patch is finished first; interrupt again to lose it\n";
  was_signalled = true;
  // After the other signals there may be no reader, and writing to a closed pipe would end the process.
  if (number != SIGINT) return;
  const int saved_errno = errno;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kNotice.data(), kNotice.size());
  errno = saved_errno;
}

}  // namespace

Reprieve::Reprieve() {
  was_signalled = false;
  struct sigaction action {};
  action.sa_handler = AskForHaste;
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  for (size_t at = 0; at < kSignals.size(); ++at) {
    sigaction(kSignals[at], nullptr, &earlier_[at]);
    if (earlier_[at].sa_handler != SIG_IGN) sigaction(kSignals[at], &action, nullptr);
  }
}

Reprieve::~Reprieve() {
  for (size_t at = 0; at < kSignals.size(); ++at) sigaction(kSignals[at], &earlier_[at], nullptr);
}

bool Reprieve::WasSignalled() { return was_signalled; }

}  // namespace jankbox::ship
