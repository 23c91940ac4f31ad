// Each side of a dual run takes the other's bytes as hostile.
#include <fcntl.h>

#include <cstdlib>
#include <string>

#include "replay/dual/device/early_call_runner.h"
#include "replay/dual/device/output_merger.h"
#include "replay/dual/message_link.h"
#include "replay/dual/server/log_mirror.h"
#include "tests/replay/dual/memory_link.h"

namespace jankbox::replay {
namespace {

template <class Message, class Take>
void ReceiveAll(const std::string& bytes, Take take) {
  MemoryLink link;
  link.bytes = bytes;
  MessageLink messages(link, kMinute, 0);
  for (;;) {
    const Result<std::optional<Message>> message = messages.Receive<Message>();
    if (!message || !*message || !take(**message)) return;
    if (!wire::Decode<Message>(wire::Encode(**message))) std::abort();
  }
}

void ActAsServer(const std::string& bytes) {
  const std::unique_ptr<LogMirror> mirror = LogMirror::Open(2048, true).Take();
  ReceiveAll<protocol::ToServer>(bytes, [&](const protocol::ToServer& message) {
    return static_cast<bool>(mirror->OnMessage(message));
  });
  (void)mirror->Snapshot({});
}

void ActAsDevice(const std::string& bytes) {
  static const int zeros = open("/dev/zero", O_RDONLY);
  InputRelay input = InputRelay::Open(zeros).Take();
  EarlyCallRunner runner = EarlyCallRunner::Open(true).Take();
  OutputMerger merger(false);
  ReceiveAll<protocol::ToDevice>(bytes, [&](const protocol::ToDevice& message) {
    if (const auto* output = std::get_if<protocol::ServerOutput>(&message))
      merger.Add(output->is_error_stream ? OutputMerger::Side::kDevice : OutputMerger::Side::kServer,
                 output->bytes);
    const auto* request = std::get_if<protocol::EarlyRequest>(&message);
    if (request == nullptr) return true;
    if (!runner.OnRequest(*request)) return false;
    std::array<pollfd, 2> ready = input.PollFds();
    poll(ready.data(), ready.size(), 0);
    input.Pump(ready.data());
    const std::optional<protocol::EarlyAnswer> answer = runner.Perform(input);
    if (answer && answer->bytes.size() > kMaxEarlyInput) std::abort();
    return true;
  });
}

}  // namespace
}  // namespace jankbox::replay

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  jankbox::replay::ActAsServer(bytes);
  jankbox::replay::ActAsDevice(bytes);
  return 0;
}
