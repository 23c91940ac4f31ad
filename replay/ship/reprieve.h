// Once pack's command has run, ending pack would lose the patch for good. So while a Reprieve lives, the
// first SIGINT, SIGTERM or SIGHUP only asks for haste. The same signal again ends the process.
#pragma once

#include <array>
#include <csignal>

namespace jankbox::ship {

// Once pack's command has run, ending pack would lose the patch for good. So while this object exists, the
// first SIGINT, SIGTERM or SIGHUP only sets a flag, which makes pack skip the trial replay. The same signal
// again ends the process. Signals that were ignored stay ignored. Only one object may exist at a time.
class Reprieve {
 public:
  Reprieve();
  Reprieve(const Reprieve&) = delete;
  ~Reprieve();

  static bool WasSignalled();

 private:
  static constexpr std::array kSignals{SIGINT, SIGTERM, SIGHUP};

  std::array<struct sigaction, kSignals.size()> earlier_{};
};

}  // namespace jankbox::ship
