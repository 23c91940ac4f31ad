#include "replay/dual/device/device_run.h"

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "base/units.h"

namespace jankbox::replay {
namespace {

using Side = OutputMerger::Side;

// The shim does not notify this process of new records, since that would add a system call to each of the
// program's calls. So the log is polled: often while the run is busy, and less often while it is idle.
constexpr int kMaxPauseMs = 16;
constexpr int kMaxPauseWithoutServerMs = 500;
constexpr int kMaxMessageBatch = 64;
// Output that only one side has is kept for the comparison.
constexpr uint64_t kMaxOutputLead = 16 * kMiB;
constexpr uint64_t kMaxWithheldOutput = 256 * kMiB;

}  // namespace

void DeviceRun::SetEnding(events::ReplayEnding ending) {
  ending_ = ending;
  has_ended_ = true;
}

void DeviceRun::Run() {
  int pause_ms = 1;
  while (!has_ended_ || !parts_.output.has_ended() || (options_.verify && has_server())) {
    const std::array<pollfd, 2> output = parts_.output.PollFds();
    const std::array<pollfd, 2> input = parts_.input.PollFds();
    pollfd watched[] = {output[0], output[1], input[0], input[1],
                        messages_ ? messages_->PollFd(IsReading()) : pollfd{-1, 0, 0}};
    was_busy_ = poll(watched, std::size(watched), has_unread_messages_ ? 0 : pause_ms) > 0;
    has_unread_messages_ = false;
    parts_.output.Pump(watched);
    parts_.input.Pump(watched + output.size());
    if (const Status going = has_server() ? ExchangeMessages() : Status(); !going) {
      Log("{}: {}", options_.verify ? "no more output is released" : "the run goes on alone",
          going.error().message);
      Disconnect();
    }
    if (has_passed_) Disconnect();
    pause_ms = was_busy_ ? 1 : std::min(2 * pause_ms, has_server() ? kMaxPauseMs : kMaxPauseWithoutServerMs);
  }
  Disconnect();
}

void DeviceRun::Disconnect() {
  parts_.output.DropServer();
  connecting_ = {};
  messages_.reset();
  link_.reset();
}

// A server whose output is far ahead is not read from, which makes it wait.
bool DeviceRun::IsReading() const { return parts_.output.lead(Side::kServer) < kMaxOutputLead; }

Status DeviceRun::ExchangeMessages() {
  if (connecting_.valid() && connecting_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    link_ = JB_TRY(connecting_.get());
    messages_.emplace(*link_, options_.idle_timeout, MonoNow());
  }
  const uint64_t most = options_.verify ? kMaxWithheldOutput : kMaxOutputLead;
  if (parts_.output.lead(Side::kDevice) > most)
    return Fail("the server fell {} of output behind", FormatSize(most));
  if (!messages_) return {};
  if (MonoNow() >= next_check_) {
    next_check_ = MonoNow() + kSecond;
    JB_TRY(options_.check_consent());
  }
  JB_TRY(ReceiveMessages());
  if (parts_.output.differs()) return Fail("the server's output differs from this device's");
  if (has_passed_) return {};
  if (messages_->has_room()) {
    if (auto answer = parts_.early.Perform(parts_.input))
      messages_->Send(protocol::ToServer(std::move(*answer)));
  }
  JB_TRY(SendLog());
  return messages_->Tick(MonoNow(), IsReading());
}

Status DeviceRun::ReceiveMessages() {
  for (int count = 0; count < kMaxMessageBatch; ++count) {
    if (!IsReading() || has_passed_) return {};
    const std::optional<protocol::ToDevice> message = JB_TRY(messages_->Receive<protocol::ToDevice>());
    if (!message) return {};
    JB_TRY(std::visit([this](const auto& content) { return this->OnMessage(content); }, *message));
  }
  has_unread_messages_ = true;
  return {};
}

Status DeviceRun::SendLog() {
  const bool has_ended = has_ended_;  // Read before the log, so that the log is complete if this is true.
  while (messages_->has_room() && !has_sent_end_) {
    std::optional<protocol::LogPiece> piece = JB_TRY(parts_.log.Next(has_ended));
    if (!piece && !has_ended) break;
    was_busy_ = true;
    has_sent_end_ = !piece;
    messages_->Send(piece ? protocol::ToServer(std::move(*piece))
                          : protocol::LogEnd{ending_.kind == events::ReplayEnding::kSignal,
                                             static_cast<uint8_t>(ending_.value)});
  }
  return {};
}

Status DeviceRun::OnMessage(const protocol::Heartbeat& /*heartbeat*/) { return {}; }

Status DeviceRun::OnMessage(const protocol::ServerOutput& output) {
  parts_.output.AddServerOutput(output.is_error_stream ? STDERR_FILENO : STDOUT_FILENO, output.bytes);
  return {};
}

Status DeviceRun::OnMessage(const protocol::EarlyRequest& request) { return parts_.early.OnRequest(request); }

Status DeviceRun::OnMessage(const protocol::RunVerdict& verdict) {
  if (!verdict.passed) {
    for (const std::string_view line : Split(verdict.finding, '\n')) {
      if (!line.empty()) LogLine(Printable(line));
    }
    return Fail("on the server, {}", Printable(Truncated(verdict.reason, 2000)));
  }
  if (options_.verify && !has_sent_end_) return Fail("the server passed a run that had not ended");
  if (parts_.output.differs()) return {};
  parts_.output.Release();
  has_passed_ = true;
  return {};
}

}  // namespace jankbox::replay
