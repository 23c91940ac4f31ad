// Local sockets that keep message boundaries (SOCK_SEQPACKET) and can pass one descriptor with a message. No
// call raises SIGPIPE, and only AwaitPacket blocks.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/fd.h"
#include "base/result.h"

namespace jankbox {

inline constexpr size_t kMaxPacketBytes = 32 * 1024;

struct Packet {
  std::string bytes;
  Fd passed;
};

Result<Fd> ConnectPacketSocket(const std::string& path);
// The socket's file has mode 0600.
Result<Fd> ListenOnPacketSocket(const std::string& path);
Result<std::array<Fd, 2>> MakePacketSocketPair();

// Fails with EAGAIN when the peer's queue is full.
Status SendPacket(int socket, std::string_view bytes, int passed = -1);
// Returns nullopt when no packet is waiting. Fails with ECONNRESET once the peer has gone.
Result<std::optional<Packet>> ReceivePacket(int socket);
// Fails with ETIMEDOUT at the deadline.
Result<Packet> AwaitPacket(int socket, Nanos deadline);

}  // namespace jankbox
