// The CLI's side of the agent's socket.
#pragma once

#include <string>

#include "base/fd.h"
#include "base/result.h"
#include "config/settings.h"
#include "protocol/agent_messages.h"

namespace jankbox::client {

class Connection {
 public:
  static constexpr Nanos kPatience = 10 * kSecond;

  // With the default socket, a user who runs no agent reaches the system's. If there is none at all, the
  // error's code is ENOENT.
  static Result<Connection> Open(const config::Settings& settings);

  template <class Answer>
  Result<Answer> Ask(const protocol::ToAgent& question, Nanos patience = kPatience) {
    JB_TRY(Send(question));
    return Await<Answer>(patience);
  }

  // A Refusal comes back as the error.
  template <class Answer>
  Result<Answer> Await(Nanos patience) {
    protocol::FromAgent message = JB_TRY(Receive(patience));
    if (auto* answer = std::get_if<Answer>(&message)) return std::move(*answer);
    return Mismatch();
  }

 private:
  Connection(std::string path, Fd socket) : path_(std::move(path)), socket_(std::move(socket)) {}

  Status Send(const protocol::ToAgent& message);
  Result<protocol::FromAgent> Receive(Nanos patience);
  Error Mismatch() const;
  Error Gone() const;

  std::string path_;
  Fd socket_;
};

// The running agent's, or else those given. An agent that refuses this user or does not answer is an
// error, since acting on some other folder would pass for success.
Result<config::Settings> SettingsInUse(const config::Settings& settings);
Result<std::string> StateDirInUse(const config::Settings& settings);

}  // namespace jankbox::client
