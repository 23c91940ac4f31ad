// The server's copy of the program, which follows a mirror in the sandbox, on a thread of its own.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "replay/dual/server/log_mirror.h"
#include "replay/runner/replay.h"

namespace jankbox::replay {

// The server's copy of the program, which replays a LogMirror in the sandbox, on a thread of its own.
class ServerReplica {
 public:
  struct End {
    protocol::RunVerdict verdict;
    const char* outcome = "";  // passed, finding, limit, diverged or failed
  };

  // `mirror` must have records, and must outlive the ServerReplay.
  static Result<std::unique_ptr<ServerReplica>> Start(const LogMirror& mirror, ReplayOptions options);
  // Ends the program, and waits for that.
  ~ServerReplica();

  int output_fd() const { return output_[0].get(); }
  int ask_fd() const { return asks_[0].get(); }

  // Returns an encoded ToDevice, if one is waiting. The program's writes block until its output is taken.
  std::optional<std::string> NextOutput();
  std::optional<protocol::EarlyAsk> NextAsk();
  // Returns null until NextOutput has returned all of the output.
  const End* end() const { return has_ended_ ? &end_ : nullptr; }

 private:
  explicit ServerReplica(const LogMirror& mirror) : mirror_(mirror) {}
  void Run(const Log& start, ReplayOptions options);
  void SendOutput(int stream, std::string_view bytes) const;

  const LogMirror& mirror_;
  std::array<Fd, 2> output_;
  std::array<Fd, 2> asks_;
  std::atomic<bool> is_stopping_{false};
  bool has_ended_ = false;
  End end_;
  std::thread thread_;
};

}  // namespace jankbox::replay
