// Keeps the process attached to an agent whenever there is one, and publishes current_attachment.
// There is one Link, and it is never destroyed: threads may record while the process exits.
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/stat.h>
#include <unistd.h>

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

// A descriptor of the SDK's, in a process whose app may close it and reuse its number.
class OwnDescriptor {
 public:
  void Copy(int fd) {
    Close();
    // Above the numbers that shells and servers choose for themselves.
    constexpr int kLowest = 256;
    fd_ = fcntl(fd, F_DUPFD_CLOEXEC, kLowest);
    if (fd_ < 0) fd_ = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    fstat(fd_, &identity_);
  }

  // Returns -1 unless the descriptor is still the file that was copied.
  int get() const {
    struct stat now {};
    const bool same =
        fstat(fd_, &now) == 0 && now.st_dev == identity_.st_dev && now.st_ino == identity_.st_ino;
    return same ? fd_ : -1;
  }

  void Close() {
    if (const int fd = get(); fd >= 0) close(fd);
    fd_ = -1;
  }

 private:
  int fd_ = -1;
  struct stat identity_ {};
};

class Link {
 public:
  static Link& Get();

  int Open(std::string_view app, std::string_view version);
  // For the replay shim: offers the log to the agent, and opens the link unless the app already has.
  int OpenRecorded(protocol::Recorded recorded, int log_memfd);
  void Close();
  uint32_t Intern(std::string_view text);
  int Send(const protocol::ToAgent& message) { return socket_.Send(message); }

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
  MappingSlots watch_pages_;
  protocol::WatchPage* watch_ = nullptr;
  std::array<Attachment, 2> attachments_;
  size_t published_ = 0;
  const Attachment* inherited_ = nullptr;
};

}  // namespace jankbox::sdk
