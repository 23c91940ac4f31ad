// bench-verdict-bundle EVENTS FILE writes a synthetic bundle that is as hard to explain as one of its size
// gets: its one glitch covers the whole window, and every event lies on that glitch's wait chain.
#include <cstdio>

#include "base/files.h"
#include "base/text.h"
#include "tests/bundle/window_builder.h"

namespace jankbox {
namespace {

constexpr uint32_t kUi = 100, kWorker = 200;
constexpr uint64_t kEventsPerRound = 8;

// The app asks a server, which reads a block and answers.
void AddRound(WindowBuilder& builder, Nanos start, Nanos tick) {
  using namespace events;
  builder.Add(start, SchedWaking{Context::kTask, kUi, kWorker, 0});
  builder.Add(start + tick, SchedSwitch{TaskState::kSleeping, kUi, kWorker, 0, 120});
  builder.Add(start + 2 * tick, SchedSwitch{TaskState::kBlocked, kWorker, 0, 0, 120});
  builder.Add(start + 10 * tick, RequestDone{{.operation = Operation::kRead,
                                              .sector = static_cast<uint64_t>(start / tick),
                                              .device = WindowBuilder::kDisk,
                                              .sectors = 8,
                                              .latency = 8 * tick,
                                              .submitter_tid = kWorker}});
  builder.Add(start + 11 * tick, SchedWaking{Context::kHardIrq, 0, kWorker, 0});
  builder.Add(start + 12 * tick, SchedSwitch{TaskState::kRunnable, 0, kWorker, 0, 120});
  builder.Add(start + 13 * tick, SchedWaking{Context::kTask, kWorker, kUi, 0});
  builder.Add(start + 14 * tick, SchedSwitch{TaskState::kSleeping, kWorker, kUi, 0, 120});
}

Status WriteSyntheticBundle(uint64_t event_count, const std::string& path) {
  constexpr Nanos kTick = kMicrosecond;
  WindowBuilder builder;
  builder.AddProcess(kUi, "app");
  builder.AddProcess(kWorker, "server");
  events::Window& window = builder.window;
  window.end = window.begin;
  for (uint64_t round = 0; round < event_count / kEventsPerRound; ++round, window.end += 15 * kTick) {
    AddRound(builder, window.end, kTick);
  }
  window.glitches = {{.kind = events::GlitchKind::kJank,
                      .at = window.end,
                      .start = window.begin,
                      .end = window.end,
                      .app = "app",
                      .pid = kUi,
                      .tid = kUi}};
  return WriteFileDurably(path, builder.Bundle());
}

}  // namespace
}  // namespace jankbox

int main(int argc, char** argv) {
  const auto event_count = argc == 3 ? jankbox::ParseNumber<uint64_t>(argv[1]) : std::nullopt;
  const jankbox::Status written = event_count ? jankbox::WriteSyntheticBundle(*event_count, argv[2])
                                              : jankbox::Fail("usage: bench-verdict-bundle EVENTS FILE");
  if (!written) fprintf(stderr, "%s\n", written.error().message.c_str());
  return written ? 0 : 1;
}
