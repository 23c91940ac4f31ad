// A process's names. Ids are its own, so they hold with no agent and across agents. Not thread-safe.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sdk/agent_socket.h"

namespace jankbox::sdk {

// The names that the process has interned. The process assigns the ids, so they stay valid with no agent and
// across agents. Not thread-safe.
class NameTable {
 public:
  // Returns zero when the table is full.
  uint32_t Intern(std::string_view text);

  // Sends the names that this connection has not had, as far as the socket has room.
  void SendNew(AgentSocket& socket);
  void ForgetSent() { sent_ = 0; }

 private:
  std::unordered_map<std::string, uint32_t> ids_;
  std::vector<const std::string*> by_id_;
  size_t sent_ = 0;
};

}  // namespace jankbox::sdk
