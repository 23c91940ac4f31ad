#include "uploader/helpers/helper.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>

#include <csignal>

#include "base/memory_file.h"
#include "base/packet_socket.h"
#include "base/text.h"
#include "config/load.h"
#include "net/failure.h"

namespace jankbox::uploader {
namespace {

using protocol::HelperFd;
using protocol::HelperReport;

bool StartedByAgent() {
  int type = 0;
  socklen_t size = sizeof type;
  return getsockopt(HelperFd::kChannel, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_SEQPACKET &&
         IsFixedMemoryFile(HelperFd::kSettings, 0);
}

// The spool survives a kill at any point, so SIGTERM needs no handler. It must be unblocked, though, because
// the helper may inherit the agent's mask.
void ResetSignals() {
  signal(SIGTERM, SIG_DFL);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

Result<config::Settings> ReadAgentSettings() {
  const Mapping encoded = JB_TRY(Mapping::ReadWholeFile(HelperFd::kSettings));
  return config::DecodeSettings(encoded.bytes());
}

void SendWithRetries(const HelperReport& report) {
  for (const Nanos deadline = MonoNow() + kMinute; MonoNow() < deadline;) {
    const Status sent = SendPacket(HelperFd::kChannel, wire::Encode(report));
    if (sent || sent.error().system_code != EAGAIN) return;
    pollfd writable{.fd = HelperFd::kChannel, .events = POLLOUT};
    poll(&writable, 1, MillisecondsUntil(deadline));
  }
}

void* ExitOnAgentHangup(void*) {
  pollfd hangup{.fd = HelperFd::kChannel, .events = 0};
  while (poll(&hangup, 1, -1) <= 0) continue;
  _exit(0);
}

}  // namespace

Status RunAsHelper(std::string_view name, const std::function<HelperReport(const config::Settings&)>& work) {
  if (!StartedByAgent()) {
    return FailUsage("{} is not for running by hand: the agent, jankboxd, starts it when it is needed", name);
  }
  ResetSignals();
  const auto settings = ReadAgentSettings();
  SendWithRetries(settings ? work(*settings) : BlockedReport(settings.error()));
  return {};
}

Result<events::Window> ReadAgentWindow() {
  const Mapping encoded = JB_TRY(Mapping::ReadWholeFile(HelperFd::kWindow));
  auto window = wire::Decode<events::Window>(encoded.bytes());
  if (!window) return Fail("cannot decode the agent's window; install jankbox and jankboxd of one version");
  return std::move(*window);
}

void ReportProgress(const protocol::SpoolCounts& counts) {
  (void)SendPacket(HelperFd::kChannel, wire::Encode(HelperReport{.spool = counts}));
}

void ReportCheckin(const protocol::CheckinReply& reply) { SendWithRetries({.checkin = reply}); }

HelperReport FailureReport(const Error& error) {
  HelperReport report = BlockedReport(error);
  if (net::ClassOf(error) == net::FailureClass::kRetry) report.outcome = HelperReport::Outcome::kRetry;
  return report;
}

HelperReport BlockedReport(const Error& error) {
  return {.outcome = HelperReport::Outcome::kBlocked, .problem = Printable(Truncated(error.message, 2048))};
}

void ExitWithAgent() {
  // Without the thread the helper still ends by itself, only later.
  if (pthread_t thread{}; pthread_create(&thread, nullptr, ExitOnAgentHangup, nullptr) == 0)
    pthread_detach(thread);
}

}  // namespace jankbox::uploader
