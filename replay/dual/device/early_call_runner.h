// Performs the calls that a server asks for early, and leaves their results for the program to reuse. The
// server chooses only among the clocks, randomness, and the next bytes of standard input.
#pragma once

#include <sys/types.h>

#include <optional>

#include "base/memory_file.h"
#include "protocol/dual_messages.h"
#include "replay/dual/device/input_relay.h"
#include "replay/log/dual_interface.h"

namespace jankbox::replay {

class EarlyCallRunner {
 public:
  // Unless `enabled`, every request is ignored.
  static Result<EarlyCallRunner> Open(bool enabled);

  int shared_file() const { return file_.get(); }
  void SetProgram(pid_t pid) { program_ = pid; }

  // Replaces any request that is still waiting. Fails on a request that no correct server would send.
  Status OnRequest(const protocol::EarlyRequest& request);
  // Performs the waiting call if that is possible yet. A call that the program has reached by itself is
  // dropped.
  std::optional<protocol::EarlyAnswer> Perform(InputRelay& input);

  uint64_t reused() const { return shared().taken; }

 private:
  EarlyResults& shared() const { return *reinterpret_cast<EarlyResults*>(mapping_.data()); }
  std::optional<std::string> ResultOf(const EarlyCall& call, InputRelay& input) const;

  Fd file_;
  Mapping mapping_;
  pid_t program_ = 0;
  std::optional<EarlyCall> waiting_;
  uint64_t performed_ = 0;
};

}  // namespace jankbox::replay
