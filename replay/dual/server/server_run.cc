#include "replay/dual/server/server_run.h"

#include "replay/dual/message_link.h"
#include "replay/dual/server/server_replica.h"

namespace jankbox::replay {
namespace {

constexpr Nanos kPatienceWithDevice = kMinute;
// The time allowed beyond the sandbox's own limit, for starting it and for symbolizing a finding.
constexpr Nanos kTimeAroundSandbox = 30 * kSecond;
constexpr Nanos kTimeForLastWord = 10 * kSecond;
constexpr int kMessagesInTurn = 64;

class ServerRun {
 public:
  ServerRun(ByteLink& link, const ServerRunOptions& options)
      : options_(options), messages_(link, kPatienceWithDevice, MonoNow()) {}

  const char* Run() {
    const Result<ServerReplica::End> end = Follow();
    replica_.reset();
    mirror_.reset();
    if (has_left_) return "left";
    SayLastWord(end ? end->verdict : protocol::RunVerdict{.reason = end.error().message});
    return end ? end->outcome : "failed";
  }

 private:
  Result<ServerReplica::End> Follow() {
    const SandboxLimits& limits = options_.replay.sandbox.limits;
    const Nanos deadline = MonoNow() + limits.time + kTimeAroundSandbox;
    mirror_ = JB_TRY(LogMirror::Open(options_.max_log_bytes, !options_.verify));
    while (MonoNow() < deadline) {
      const bool has_more = JB_TRY(Listen());
      if (replica_) Relay();
      if (replica_ && replica_->end() != nullptr) return *replica_->end();
      JB_TRY(OnLink(messages_.Tend(MonoNow())));
      const bool relays = replica_ && messages_.has_room();
      pollfd watched[] = {messages_.Watch(),
                          {relays ? replica_->output_fd() : -1, POLLIN, 0},
                          {relays ? replica_->ask_fd() : -1, POLLIN, 0}};
      poll(watched, std::size(watched), has_more ? 0 : 1000);
    }
    return ServerReplica::End{{.reason = DescribeEnd({SandboxOutcome::End::kOutOfTime}, limits)}, "limit"};
  }

  template <class T>
  Result<T> OnLink(Result<T> result) {
    has_left_ = !result && result.error().system_code != EBADMSG;
    return result;
  }

  // Returns whether more messages may be waiting.
  Result<bool> Listen() {
    for (int count = 0; count < kMessagesInTurn; ++count) {
      const std::optional<protocol::ToServer> message =
          JB_TRY(OnLink(messages_.Receive<protocol::ToServer>()));
      if (!message) return false;
      JB_TRY(mirror_->Take(*message));
      if (replica_ || !mirror_->has_records()) continue;
      ReplayOptions replay = options_.replay;
      replay.stop_at_finding = true;
      replica_ = JB_TRY(ServerReplica::Start(*mirror_, std::move(replay)));
    }
    return true;
  }

  void Relay() {
    for (std::optional<protocol::EarlyAsk> ask; messages_.has_room() && (ask = replica_->NextAsk());)
      messages_.Send(protocol::ToDevice(*ask));
    for (std::optional<std::string> output; messages_.has_room() && (output = replica_->NextOutput());)
      messages_.SendEncoded(*output);
  }

  // After the verdict, this waits for the device to close. Closing here with unread input would reset the
  // connection, and lose the verdict.
  void SayLastWord(const protocol::RunVerdict& verdict) {
    messages_.Send(protocol::ToDevice(verdict));
    for (const Nanos deadline = MonoNow() + kTimeForLastWord; MonoNow() < deadline;) {
      const Result<std::optional<protocol::ToServer>> unwanted =
          messages_.Tend(MonoNow()) ? messages_.Receive<protocol::ToServer>() : Error();
      if (!unwanted) return;
      pollfd watched = messages_.Watch();
      if (!*unwanted) poll(&watched, 1, MillisecondsUntil(deadline));
    }
  }

  const ServerRunOptions& options_;
  MessageLink messages_;
  std::unique_ptr<LogMirror> mirror_;
  std::unique_ptr<ServerReplica> replica_;
  bool has_left_ = false;
};

}  // namespace

const char* ServeDualRun(ByteLink& link, const ServerRunOptions& options) {
  return ServerRun(link, options).Run();
}

}  // namespace jankbox::replay
