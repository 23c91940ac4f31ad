#include "replay/dual/server/server_run.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <thread>

#include "base/text.h"
#include "replay/dual/message_link.h"
#include "replay/dual/server/log_mirror.h"
#include "replay/runner/replay.h"
#include "replay/sandbox/launch.h"

namespace jankbox::replay {
namespace {

// The server's copy of the program, which replays a LogMirror in the sandbox, on a thread of its own.
class ServerReplay {
 public:
  struct End {
    protocol::RunVerdict verdict;
    const char* outcome = "";  // passed, finding, limit, diverged or failed
  };

  // `mirror` must have records, and must outlive the ServerReplay.
  static Result<std::unique_ptr<ServerReplay>> Start(const LogMirror& mirror, ReplayOptions options);
  // Ends the program, and waits for that.
  ~ServerReplay();

  int output_fd() const { return output_[0].get(); }
  int request_fd() const { return requests_[0].get(); }

  // Returns an encoded ToDevice, if one is waiting. The program's writes block until its output is taken.
  std::optional<std::string> NextOutput();
  std::optional<protocol::EarlyRequest> NextRequest();
  // Returns null until NextOutput has returned all of the output.
  const End* end() const { return has_ended_ ? &end_ : nullptr; }

 private:
  explicit ServerReplay(const LogMirror& mirror) : mirror_(mirror) {}
  void Run(const Log& start, ReplayOptions options);
  void SendOutput(int stream, std::string_view bytes) const;

  const LogMirror& mirror_;
  std::array<Fd, 2> output_;
  std::array<Fd, 2> requests_;
  std::atomic<bool> is_stopping_{false};
  bool has_ended_ = false;
  End end_;
  std::thread thread_;
};

constexpr size_t kMaxOutputPiece = 32 << 10;
constexpr size_t kMaxVerdictText = 16 << 10;

ServerReplay::End ToVerdict(const Result<ReplayOutcome>& outcome, const SandboxLimits& limits) {
  const auto failure = [](const char* word, std::string_view reason, std::string_view finding = {}) {
    return ServerReplay::End{{false, std::string(Truncated(reason, kMaxVerdictText)),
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

Result<std::unique_ptr<ServerReplay>> ServerReplay::Start(const LogMirror& mirror, ReplayOptions options) {
  // With the ending kGlitch, Replay would give up on the program soon after these few events.
  Log start = JB_TRY(mirror.Snapshot({events::ReplayEnding::kExit}));
  std::unique_ptr<ServerReplay> server_replay(new ServerReplay(mirror));
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
    return FailErrno("cannot make a socket pair");
  server_replay->output_ = {Fd(ends[0]), Fd(ends[1])};
  server_replay->requests_ = JB_TRY(MakePipe());
  fcntl(server_replay->request_fd(), F_SETFL, O_NONBLOCK);
  server_replay->thread_ =
      std::thread(&ServerReplay::Run, server_replay.get(), std::move(start), std::move(options));
  return server_replay;
}

ServerReplay::~ServerReplay() {
  is_stopping_ = true;
  shutdown(output_fd(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
}

void ServerReplay::Run(const Log& start, ReplayOptions options) {
  options.sandbox.descriptors.insert(options.sandbox.descriptors.end(), {{mirror_.log_file(), kGrowingLogFd},
                                                                         {mirror_.mailbox_file(), kMailboxFd},
                                                                         {requests_[1].get(), kRequestFd}});
  options.sandbox.keep_going = [this] { return !is_stopping_; };
  options.on_output = [this](int stream, std::string_view bytes) { SendOutput(stream, bytes); };
  options.final_log = [this](bool ended_cleanly) -> Result<Log> {
    // Whether the replay ended correctly is known only once the device's run has ended too.
    while (ended_cleanly && !mirror_.has_ended() && !is_stopping_) poll(nullptr, 0, 5);
    if (is_stopping_) return Fail("it was stopped");
    return mirror_.Snapshot({events::ReplayEnding::kGlitch});
  };
  end_ = ToVerdict(Replay(start, options), options.sandbox.limits);
  shutdown(output_[1].get(), SHUT_WR);
}

void ServerReplay::SendOutput(int stream, std::string_view bytes) const {
  for (size_t at = 0; at < bytes.size(); at += kMaxOutputPiece) {
    const std::string message = wire::Encode(protocol::ToDevice(
        protocol::ServerOutput{stream == STDERR_FILENO, std::string(bytes.substr(at, kMaxOutputPiece))}));
    if (TEMP_FAILURE_RETRY(send(output_[1].get(), message.data(), message.size(), MSG_NOSIGNAL)) < 0) return;
  }
}

std::optional<std::string> ServerReplay::NextOutput() {
  char message[2 * kMaxOutputPiece];
  const ssize_t size = recv(output_fd(), message, sizeof message, MSG_DONTWAIT);
  if (size > 0) return std::string(message, size);
  if (size == 0 && !has_ended_) {
    thread_.join();
    has_ended_ = true;
  }
  return std::nullopt;
}

std::optional<protocol::EarlyRequest> ServerReplay::NextRequest() {
  EarlyCall call;
  if (read(request_fd(), &call, sizeof call) != sizeof call) return std::nullopt;
  return protocol::EarlyRequest{call.event, call.kind, call.parameter};
}

constexpr Nanos kDeviceIdleTimeout = kMinute;
// The time allowed beyond the sandbox's own limit, for starting it and for symbolizing a finding.
constexpr Nanos kTimeAroundSandbox = 30 * kSecond;
constexpr Nanos kVerdictTimeout = 10 * kSecond;
constexpr int kMessagesPerTurn = 64;

class ServerRun {
 public:
  ServerRun(ByteLink& link, const ServerRunOptions& options)
      : options_(options), messages_(link, kDeviceIdleTimeout, MonoNow()) {}

  const char* Run() {
    const Result<ServerReplay::End> end = ServeUntilReplayEnds();
    replay_.reset();
    mirror_.reset();
    if (is_disconnected_) return "left";
    SendVerdict(end ? end->verdict : protocol::RunVerdict{.reason = end.error().message});
    return end ? end->outcome : "failed";
  }

 private:
  Result<ServerReplay::End> ServeUntilReplayEnds() {
    const SandboxLimits& limits = options_.replay.sandbox.limits;
    const Nanos deadline = MonoNow() + limits.time + kTimeAroundSandbox;
    mirror_ = JB_TRY(LogMirror::Open(options_.max_log_bytes, !options_.verify));
    while (MonoNow() < deadline) {
      const bool has_more = JB_TRY(ReceiveMessages());
      if (replay_) Relay();
      if (replay_ && replay_->end() != nullptr) return *replay_->end();
      JB_TRY(CheckLink(messages_.Tick(MonoNow())));
      const bool relays = replay_ && messages_.has_room();
      pollfd watched[] = {messages_.PollFd(),
                          {relays ? replay_->output_fd() : -1, POLLIN, 0},
                          {relays ? replay_->request_fd() : -1, POLLIN, 0}};
      poll(watched, std::size(watched), has_more ? 0 : 1000);
    }
    return ServerReplay::End{{.reason = DescribeEnd({SandboxOutcome::End::kOutOfTime}, limits)}, "limit"};
  }

  template <class T>
  Result<T> CheckLink(Result<T> result) {
    is_disconnected_ = !result && result.error().system_code != EBADMSG;
    return result;
  }

  // Returns whether more messages may be waiting.
  Result<bool> ReceiveMessages() {
    for (int count = 0; count < kMessagesPerTurn; ++count) {
      const std::optional<protocol::ToServer> message =
          JB_TRY(CheckLink(messages_.Receive<protocol::ToServer>()));
      if (!message) return false;
      JB_TRY(mirror_->OnMessage(*message));
      if (replay_ || !mirror_->has_records()) continue;
      ReplayOptions replay = options_.replay;
      replay.stop_at_finding = true;
      replay_ = JB_TRY(ServerReplay::Start(*mirror_, std::move(replay)));
    }
    return true;
  }

  void Relay() {
    for (std::optional<protocol::EarlyRequest> request;
         messages_.has_room() && (request = replay_->NextRequest());)
      messages_.Send(protocol::ToDevice(*request));
    for (std::optional<std::string> output; messages_.has_room() && (output = replay_->NextOutput());)
      messages_.SendEncoded(*output);
  }

  // After the verdict, this waits for the device to close. Closing here with unread input would reset the
  // connection, and lose the verdict.
  void SendVerdict(const protocol::RunVerdict& verdict) {
    messages_.Send(protocol::ToDevice(verdict));
    for (const Nanos deadline = MonoNow() + kVerdictTimeout; MonoNow() < deadline;) {
      const Result<std::optional<protocol::ToServer>> unwanted =
          messages_.Tick(MonoNow()) ? messages_.Receive<protocol::ToServer>() : Error();
      if (!unwanted) return;
      pollfd watched = messages_.PollFd();
      if (!*unwanted) poll(&watched, 1, MillisecondsUntil(deadline));
    }
  }

  const ServerRunOptions& options_;
  MessageLink messages_;
  std::unique_ptr<LogMirror> mirror_;
  std::unique_ptr<ServerReplay> replay_;
  bool is_disconnected_ = false;
};

}  // namespace

const char* ServeDualRun(ByteLink& link, const ServerRunOptions& options) {
  return ServerRun(link, options).Run();
}

}  // namespace jankbox::replay
