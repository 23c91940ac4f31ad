#include "backend/http/https_server.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <poll.h>

#include <csignal>
#include <future>
#include <thread>

#include "backend/pki/certificates.h"
#include "base/fd.h"
#include "tests/support/results.h"
#include "tests/support/temp_dir.h"

namespace jankbox::backend {
namespace {

Fd ConnectToLoopback(uint16_t port) {
  Fd client(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  EXPECT_EQ(connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  return client;
}

bool ClosedByServer(const Fd& client) {
  pollfd hangup{.fd = client.get(), .events = POLLRDHUP};
  return poll(&hangup, 1, 30'000) == 1;
}

TEST(HttpsServerTest, SilentClientsAreDroppedAndGiveTheirPlacesToOthers) {
  const TempDir folder;
  const Address loopback{"127.0.0.1", 0};
  const Certificates certificates = Must(MakeCertificates(loopback));
  std::promise<uint16_t> bound;
  const HttpsOptions options{.listen = loopback,
                             .certificate_file = folder.Write("server.pem", certificates.server),
                             .key_file = folder.Write("server.key", certificates.server_key),
                             .on_listening = [&](const Address& address) { bound.set_value(address.port); },
                             .maintenance = [] {},
                             .header_timeout = 20 * kMillisecond,
                             .max_connections = 1};
  std::thread server([&] { Must(ServeHttps(options)); });
  const uint16_t port = bound.get_future().get();
  const Fd first = ConnectToLoopback(port);
  const Fd queued = ConnectToLoopback(port);
  EXPECT_TRUE(ClosedByServer(first));
  EXPECT_TRUE(ClosedByServer(queued));
  raise(SIGTERM);
  server.join();
}

}  // namespace
}  // namespace jankbox::backend
