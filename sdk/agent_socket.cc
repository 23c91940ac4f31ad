#include "sdk/agent_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>

#include "base/packet_socket.h"
#include "sdk/own_descriptor.h"

namespace jankbox::sdk {
namespace {

ino_t SocketInode(int fd) {
  struct stat status {};
  return fd >= 0 && fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

bool AgentSocket::Adopt(int socket) {
  // The copy comes first. If it took the old socket's number, a thread that polls that would not wake.
  const int copy = CopyToHighNumber(socket);
  Close();
  inode_ = SocketInode(copy);
  fd_ = copy;
  return copy >= 0;
}

int AgentSocket::fd() const {
  const int fd = fd_;
  return fd >= 0 && SocketInode(fd) == inode_ ? fd : -1;
}

void AgentSocket::Close() {
  const Fd closing(fd());
  fd_ = -1;
  while (senders_ != 0) usleep(100);
}

void AgentSocket::CloseAfterFork() {
  senders_ = 0;
  Close();
}

void AgentSocket::Shutdown() const {
  if (const int socket = fd(); socket >= 0) shutdown(socket, SHUT_RDWR);
}

int AgentSocket::Send(const protocol::ToAgent& message, int passed) {
  struct Sending {
    std::atomic<int>& count;
    ~Sending() { --count; }
  };
  ++senders_;
  const Sending sending{senders_};
  const int socket = fd();
  if (socket < 0) return -ENOTCONN;
  const Status sent = SendPacket(socket, wire::Encode(message), passed);
  if (sent) return 0;
  return sent.error().system_code == EAGAIN ? -EAGAIN : -ENOTCONN;
}

}  // namespace jankbox::sdk
