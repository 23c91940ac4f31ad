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
constexpr int kLongestPauseMs = 16;
constexpr int kPauseAloneMs = 500;
constexpr int kMessagesAtOnce = 64;
// Output that only one side has is kept for the comparison.
constexpr uint64_t kLongestOutputLead = 16 * kMiB;
constexpr uint64_t kMostHeldOutput = 256 * kMiB;

}  // namespace

void DeviceRun::NoteEnding(events::ReplayEnding ending) {
  ending_ = ending;
  has_ended_ = true;
}

void DeviceRun::Run() {
  int pause_ms = 1;
  while (!has_ended_ || !parts_.output.has_ended() || (rules_.verify && has_server())) {
    const std::array<pollfd, 2> output = parts_.output.Watch();
    const std::array<pollfd, 2> input = parts_.input.Watch();
    pollfd watched[] = {output[0], output[1], input[0], input[1],
                        messages_ ? messages_->Watch(IsListening()) : pollfd{-1, 0, 0}};
    was_busy_ = poll(watched, std::size(watched), has_unread_messages_ ? 0 : pause_ms) > 0;
    has_unread_messages_ = false;
    parts_.output.Pump(watched);
    parts_.input.Pump(watched + output.size());
    if (const Status going = has_server() ? Converse() : Status(); !going) {
      Log("{}: {}", rules_.verify ? "no more output is released" : "the run goes on alone",
          going.error().message);
      HangUp();
    }
    if (has_passed_) HangUp();
    pause_ms = was_busy_ ? 1 : std::min(2 * pause_ms, has_server() ? kLongestPauseMs : kPauseAloneMs);
  }
  HangUp();
}

void DeviceRun::HangUp() {
  parts_.output.DropServer();
  dialing_ = {};
  messages_.reset();
  link_.reset();
}

// A server whose output is far ahead is not read from, which makes it wait.
bool DeviceRun::IsListening() const { return parts_.output.lead(Side::kServer) < kLongestOutputLead; }

Status DeviceRun::Converse() {
  if (dialing_.valid() && dialing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    link_ = JB_TRY(dialing_.get());
    messages_.emplace(*link_, rules_.patience, MonoNow());
  }
  const uint64_t most = rules_.verify ? kMostHeldOutput : kLongestOutputLead;
  if (parts_.output.lead(Side::kDevice) > most)
    return Fail("the server fell {} of output behind", FormatSize(most));
  if (!messages_) return {};
  if (MonoNow() >= next_check_) {
    next_check_ = MonoNow() + kSecond;
    JB_TRY(rules_.may_go_on());
  }
  JB_TRY(Listen());
  if (parts_.output.differs()) return Fail("the server's output differs from this device's");
  if (has_passed_) return {};
  if (messages_->has_room()) {
    if (auto answer = parts_.early.Perform(parts_.input))
      messages_->Send(protocol::ToServer(std::move(*answer)));
  }
  JB_TRY(SendLog());
  return messages_->Tend(MonoNow(), IsListening());
}

Status DeviceRun::Listen() {
  for (int count = 0; count < kMessagesAtOnce; ++count) {
    if (!IsListening() || has_passed_) return {};
    const std::optional<protocol::ToDevice> message = JB_TRY(messages_->Receive<protocol::ToDevice>());
    if (!message) return {};
    JB_TRY(std::visit([this](const auto& content) { return this->Hear(content); }, *message));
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

Status DeviceRun::Hear(const protocol::Heartbeat& /*heartbeat*/) { return {}; }

Status DeviceRun::Hear(const protocol::ServerOutput& output) {
  parts_.output.AddServers(output.is_error_stream ? STDERR_FILENO : STDOUT_FILENO, output.bytes);
  return {};
}

Status DeviceRun::Hear(const protocol::EarlyAsk& ask) { return parts_.early.Take(ask); }

Status DeviceRun::Hear(const protocol::RunVerdict& verdict) {
  if (!verdict.passed) {
    for (const std::string_view line : Split(verdict.finding, '\n')) {
      if (!line.empty()) LogLine(Printable(line));
    }
    return Fail("on the server, {}", Printable(Truncated(verdict.reason, 2000)));
  }
  if (rules_.verify && !has_sent_end_) return Fail("the server passed a run that had not ended");
  if (parts_.output.differs()) return {};
  parts_.output.Release();
  has_passed_ = true;
  return {};
}

}  // namespace jankbox::replay
