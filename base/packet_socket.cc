#include "base/packet_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cstring>

namespace jankbox {
namespace {

constexpr int kPacketSocketType = SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK;

Result<sockaddr_un> LocalAddress(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    return Error{Format("the socket path {} is over {} bytes; choose a shorter one", path,
                        sizeof address.sun_path - 1),
                 ENAMETOOLONG};
  }
  path.copy(address.sun_path, path.size());
  return address;
}

// Owns every descriptor that came with the message, so that a peer cannot leak any into this process.
Fd TakePassedDescriptor(msghdr& message) {
  Fd kept;
  const cmsghdr* control = CMSG_FIRSTHDR(&message);
  if (control == nullptr || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
    return kept;
  for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= control->cmsg_len; at += sizeof(int)) {
    int fd = -1;
    memcpy(&fd, CMSG_DATA(control) + at, sizeof fd);
    kept.Reset(fd);
  }
  return kept;
}

}  // namespace

Result<Fd> ConnectPacketSocket(const std::string& path) {
  const sockaddr_un address = JB_TRY(LocalAddress(path));
  Fd fd(socket(AF_UNIX, kPacketSocketType, 0));
  if (!fd || connect(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return FailErrno("cannot connect to {}", path);
  }
  return fd;
}

Result<Fd> ListenOnPacketSocket(const std::string& path) {
  const sockaddr_un address = JB_TRY(LocalAddress(path));
  Fd fd(socket(AF_UNIX, kPacketSocketType, 0));
  // Nobody can connect before listen(), so the mode is in place in time.
  if (!fd || bind(fd.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      chmod(path.c_str(), 0600) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    return FailErrno("cannot listen on {}", path);
  }
  return fd;
}

Result<std::array<Fd, 2>> MakePacketSocketPair() {
  int ends[2];
  if (socketpair(AF_UNIX, kPacketSocketType, 0, ends) != 0) return FailErrno("cannot make a socket pair");
  return std::array<Fd, 2>{Fd(ends[0]), Fd(ends[1])};
}

Status SendPacket(int socket, std::string_view bytes, int passed) {
  if (bytes.size() > kMaxPacketBytes) return SystemError(EMSGSIZE, "cannot send");
  iovec content{const_cast<char*>(bytes.data()), bytes.size()};
  msghdr message{.msg_iov = &content, .msg_iovlen = 1};
  alignas(cmsghdr) char space[CMSG_SPACE(sizeof passed)] = {};
  if (passed >= 0) {
    message.msg_control = space;
    message.msg_controllen = sizeof space;
    cmsghdr* control = CMSG_FIRSTHDR(&message);
    control->cmsg_len = CMSG_LEN(sizeof passed);
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(control), &passed, sizeof passed);
  }
  if (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0) return FailErrno("cannot send");
  return {};
}

Result<std::optional<Packet>> ReceivePacket(int socket) {
  // Peeking first gives the length, so that a short packet needs no large buffer. If the peer closed with our
  // packets unread, one ECONNRESET comes ahead of its own last packets.
  const auto peek = [&] { return recv(socket, nullptr, 0, MSG_DONTWAIT | MSG_PEEK | MSG_TRUNC); };
  ssize_t length = peek();
  if (length < 0 && errno == ECONNRESET) length = peek();
  if (length < 0 && errno == EAGAIN) return std::optional<Packet>();
  if (length < 0) return FailErrno("cannot receive");
  if (length == 0) return Error{"the other side closed the connection", ECONNRESET};
  if (static_cast<size_t>(length) > kMaxPacketBytes) return SystemError(EMSGSIZE, "cannot receive");

  Packet packet{.bytes = std::string(length, '\0')};
  iovec content{packet.bytes.data(), packet.bytes.size()};
  alignas(cmsghdr) char space[CMSG_SPACE(sizeof(int))];
  msghdr message{.msg_iov = &content, .msg_iovlen = 1, .msg_control = space, .msg_controllen = sizeof space};
  if (recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0) return FailErrno("cannot receive");
  packet.passed = TakePassedDescriptor(message);
  return std::optional<Packet>(std::move(packet));
}

Result<Packet> AwaitPacket(int socket, Nanos deadline) {
  for (;;) {
    if (auto packet = JB_TRY(ReceivePacket(socket))) return std::move(*packet);
    if (MonoNow() >= deadline) return Error{"no answer in time", ETIMEDOUT};
    pollfd readable{.fd = socket, .events = POLLIN};
    poll(&readable, 1, MillisecondsUntil(deadline));
  }
}

}  // namespace jankbox
