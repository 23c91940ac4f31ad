// Keeps the process attached to an agent whenever there is one, and publishes current_attachment.
// There is one Link, and it is never destroyed: threads may record while the process exits.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/packet_socket.h"
#include "sdk/agent_socket.h"
#include "sdk/attachment.h"
#include "sdk/own_descriptor.h"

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

class Link {
 public:
  static Link& Get();

  int Open(std::string_view app, std::string_view version);
  // For the replay shim: offers the log to the agent, and opens the link unless the app already has.
  int OpenRecorded(protocol::Recorded recorded, int log_memfd);
  void Close();
  uint32_t Intern(std::string_view text);
  // Never waits for the agent. If the connection is gone, it tries once to make another. Returns 0 or -errno.
  int Send(const protocol::ToAgent& message);

  // A forked child connects at its first call, not at the fork: most children only exec, and some must
  // stay single-threaded. It goes on writing to its parent's pool without waiting for the agent.
  static bool MustReconnect() { return must_reconnect_.load(std::memory_order_acquire); }
  void ReconnectAfterFork();

 private:
  Link();

  void StopThread();
  int StartThread();
  void Serve();
  void ResetInChild();

  // These need state_mutex_.
  bool Connect(const protocol::Hello& hello);
  bool Reconnect();
  void OfferLog();
  bool ReadMessages();
  bool Attach(const protocol::Welcome& welcome, int pool_fd);
  void Publish(const Attachment& attachment);
  void Disconnect();

  static inline std::atomic<bool> must_reconnect_{false};

  std::mutex lifecycle_mutex_;  // Orders Open, Close and Rejoin; taken before state_mutex_.
  std::optional<pthread_t> thread_;
  sem_t wake_{};
  std::atomic<bool> stopping_{false};

  std::mutex state_mutex_;  // Never held across a wait.
  protocol::Hello hello_;
  std::optional<protocol::Recorded> recorded_;
  OwnDescriptor log_;
  std::vector<std::string> socket_paths_;
  AgentSocket socket_;
  NameTable names_;
  MappingSlots pools_;
  Attachment before_any_agent_;  // Its watch page is that of every attachment.
  std::array<Attachment, 2> attachments_;
  size_t published_ = 0;
  const Attachment* inherited_ = nullptr;
};

}  // namespace jankbox::sdk
