// Sends packets to a real agent over its real socket, as apps and commands do, and with a watch page that
// holds anything. Whatever they were, the agent must still answer a question about its status.
#include <cstdio>
#include <cstdlib>

#include "agent/agent.h"
#include "base/log.h"
#include "base/packet_socket.h"
#include "tests/support/temp_dir.h"

namespace jankbox::agent {
namespace {

template <class T>
T OrAbort(Result<T> result) {
  if (result) return std::move(result).Take();
  fprintf(stderr, "%s\n", result.error().message.c_str());
  abort();
}

config::Settings SmallAgentIn(const TempDir& folder) {
  config::Settings settings;
  settings.agent.socket = folder / "agent.sock";
  settings.agent.state_dir = folder / "state";
  settings.pool.size = kMiB;
  settings.pool.max_size = 2 * kMiB;
  settings.kernel.enabled = false;
  settings.scope.process_tree = getpid();
  settings.capture.after = settings.capture.cooldown = 0;
  settings.capture.max_per_day = settings.capture.max_reports_per_day = UINT32_MAX;
  settings.privacy.consent = true;
  return settings;
}

// It has no helper to start, so its windows wait in memory.
class RunningAgent {
 public:
  RunningAgent() {
    SetLogSink([](const std::string&) {});
    OrAbort(agent_.Start());
  }

  Fd Connect() const { return OrAbort(ConnectPacketSocket(settings_.agent.socket)); }
  void Turn() { OrAbort(agent_.RunOnce(0)); }

  template <class Answer>
  void Expect(const protocol::ToAgent& question) {
    const Fd socket = Connect();
    OrAbort(SendPacket(socket.get(), wire::Encode(question)));
    std::optional<Packet> packet;
    while (!(packet = OrAbort(ReceivePacket(socket.get())))) Turn();
    const auto answer = wire::Decode<protocol::FromAgent>(packet->bytes);
    if (!answer || !std::holds_alternative<Answer>(*answer)) abort();
  }

 private:
  TempDir folder_;
  config::Settings settings_ = SmallAgentIn(folder_);
  std::unique_ptr<EventLoop> loop_ = OrAbort(EventLoop::Create());
  Workers workers_{loop_->mailbox()};
  Agent agent_{settings_, {}, OrAbort(DeviceState::Open(settings_)), folder_ / "no-helper", *loop_, workers_};
};

// The fuzzer's bytes, and zeros after them.
class Input {
 public:
  explicit Input(std::string_view bytes) : rest_(bytes) {}

  bool empty() const { return rest_.empty(); }
  std::string Text() { return std::string(Take(Number<uint8_t>())); }
  template <class T>
  T Number() {
    T number{};
    Take(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }
  size_t Below(size_t limit) { return Number<uint8_t>() % limit; }

 private:
  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

// Raw bytes rarely get past the decoder, so half of the packets are well formed and hold any values.
std::string NextPacket(Input& input) {
  const auto text = [&] { return input.Text(); };
  const auto time = [&] { return input.Number<Nanos>(); };
  const auto number = [&] { return input.Number<uint32_t>(); };
  const auto encode = [](const protocol::ToAgent& message) { return wire::Encode(message); };
  switch (input.Below(12)) {
    case 0:
      return encode(protocol::Hello{protocol::kProtocolVersion, text(), text(), number()});
    case 1:
      return encode(protocol::Names{{text(), text()}});
    case 2:
      return encode(
          protocol::Overdue{number(), number(), time(), time(), time(), input.Below(2) == 0, time()});
    case 3:
      return encode(protocol::GrowPool{number(), time()});
    case 4:
      return encode(protocol::Report{text(), time(), number()});
    case 5:
      return encode(protocol::ResizePool{number()});
    default:
      return text();
  }
}

void Exercise(Input& input) {
  static RunningAgent running;
  const Fd page = OrAbort(MakeFixedMemoryFile("page", sizeof(protocol::WatchPage)));
  const Mapping mapped = OrAbort(Mapping::ReadWrite(page.get(), sizeof(protocol::WatchPage)));
  const size_t offset = input.Number<uint16_t>() % mapped.size();
  input.Text().copy(mapped.data() + offset, mapped.size() - offset);

  const std::array<Fd, 2> peers = {running.Connect(), running.Connect()};
  for (int sent = 0; sent < 32 && !input.empty(); ++sent) {
    const int peer = peers[input.Below(2)].get();
    const int passed = std::array{page.get(), -1, peer}[input.Below(3)];
    // The agent may have dropped this peer.
    (void)SendPacket(peer, NextPacket(input), passed);
    running.Turn();
  }
  running.Expect<protocol::AgentStatus>(protocol::AskStatus{});
  // Revoking forgets the apps and the windows, so that the next input starts much as this one did.
  running.Expect<protocol::Done>(protocol::SetConsent{false});
  running.Expect<protocol::Done>(protocol::SetConsent{true});
}

}  // namespace
}  // namespace jankbox::agent

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  jankbox::agent::Input input({reinterpret_cast<const char*>(data), size});
  jankbox::agent::Exercise(input);
  return 0;
}
