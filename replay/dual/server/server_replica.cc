#include "replay/dual/server/server_replica.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/text.h"
#include "replay/sandbox/launch.h"

namespace jankbox::replay {
namespace {

constexpr size_t kMaxOutputPiece = 32 << 10;
constexpr size_t kMaxVerdictText = 16 << 10;

ServerReplica::End Judge(const Result<ReplayOutcome>& outcome, const SandboxLimits& limits) {
  const auto failure = [](const char* word, std::string_view reason, std::string_view finding = {}) {
    return ServerReplica::End{{false, std::string(Truncated(reason, kMaxVerdictText)),
                               std::string(Truncated(finding, kMaxVerdictText))},
                              word};
  };
  if (!outcome) return failure("failed", outcome.error().message);
  if (!outcome->findings.empty()) {
    const Finding& first = outcome->findings.front();
    return failure("finding", Format("{} found {}", first.checker, first.kind), FindingText(first));
  }
  if (outcome->sandbox.end != SandboxOutcome::End::kExited)
    return failure("limit", DescribeEnd(outcome->sandbox, limits));
  if (!outcome->faithful()) return failure("diverged", outcome->divergence);
  return {{.passed = true}, "passed"};
}

}  // namespace

Result<std::unique_ptr<ServerReplica>> ServerReplica::Start(const LogMirror& mirror, ReplayOptions options) {
  // With the ending kGlitch, Replay would give up on the program soon after these few events.
  Log start = JB_TRY(mirror.Snapshot({events::ReplayEnding::kExit}));
  std::unique_ptr<ServerReplica> replica(new ServerReplica(mirror));
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    return FailErrno("cannot make a socket pair");
  replica->output_ = {Fd(ends[0]), Fd(ends[1])};
  replica->asks_ = JB_TRY(MakePipe());
  fcntl(replica->ask_fd(), F_SETFL, O_NONBLOCK);
  replica->thread_ = std::thread(&ServerReplica::Run, replica.get(), std::move(start), std::move(options));
  return replica;
}

ServerReplica::~ServerReplica() {
  is_stopping_ = true;
  shutdown(output_fd(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
}

void ServerReplica::Run(const Log& start, ReplayOptions options) {
  options.sandbox.descriptors.insert(
      options.sandbox.descriptors.end(),
      {{mirror_.log_file(), kGrowingLogFd}, {mirror_.mailbox_file(), kMailboxFd}, {asks_[1].get(), kAskFd}});
  options.sandbox.keep_going = [this] { return !is_stopping_; };
  options.on_output = [this](int stream, std::string_view bytes) { SendOutput(stream, bytes); };
  options.grown_log = [this](bool seems_sound) -> Result<Log> {
    // Whether the replay ended correctly is known only once the device's run has ended too.
    while (seems_sound && !mirror_.has_ended() && !is_stopping_) poll(nullptr, 0, 5);
    if (is_stopping_) return Fail("it was stopped");
    return mirror_.Snapshot({events::ReplayEnding::kGlitch});
  };
  end_ = Judge(Replay(start, options), options.sandbox.limits);
  shutdown(output_[1].get(), SHUT_WR);
}

void ServerReplica::SendOutput(int stream, std::string_view bytes) const {
  for (size_t at = 0; at < bytes.size(); at += kMaxOutputPiece) {
    const std::string message = wire::Encode(protocol::ToDevice(
        protocol::ServerOutput{stream == STDERR_FILENO, std::string(bytes.substr(at, kMaxOutputPiece))}));
    if (TEMP_FAILURE_RETRY(send(output_[1].get(), message.data(), message.size(), MSG_NOSIGNAL)) < 0) return;
  }
}

std::optional<std::string> ServerReplica::NextOutput() {
  char message[2 * kMaxOutputPiece];
  const ssize_t size = recv(output_fd(), message, sizeof message, MSG_DONTWAIT);
  if (size > 0) return std::string(message, size);
  if (size == 0 && !has_ended_) {
    thread_.join();
    has_ended_ = true;
  }
  return std::nullopt;
}

std::optional<protocol::EarlyAsk> ServerReplica::NextAsk() {
  EarlyCall call;
  if (read(ask_fd(), &call, sizeof call) != sizeof call) return std::nullopt;
  return protocol::EarlyAsk{call.event, call.kind, call.parameter};
}

}  // namespace jankbox::replay
