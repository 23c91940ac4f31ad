// The SDK's connection to the agent. Any thread may send, with no lock; the rest needs the link's lock.
#pragma once

#include <sys/types.h>

#include <atomic>

#include "protocol/agent_messages.h"

namespace jankbox::sdk {

class AgentSocket {
 public:
  // Replaces the connection with a copy of `socket`.
  bool Adopt(int socket);
  // Waits for sends that are under way, so that none can reach a descriptor that the app has reused.
  void Close();
  // In a forked child, where the parent's senders do not exist.
  void CloseAfterFork();
  // Wakes any thread that is polling the socket.
  void Shutdown() const;

  // Never blocks. Returns 0 or -errno.
  int Send(const protocol::ToAgent& message, int passed = -1);

  // Returns -1 unless the socket is connected and the descriptor is still ours. Some apps close every
  // descriptor that they did not open.
  int fd() const;

 private:
  std::atomic<int> fd_{-1};
  std::atomic<ino_t> inode_{0};
  std::atomic<int> senders_{0};
};

}  // namespace jankbox::sdk
