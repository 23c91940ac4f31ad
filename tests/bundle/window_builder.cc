#include "tests/bundle/window_builder.h"

#include <random>

#include "base/memory_file.h"
#include "base/random.h"
#include "bundle/pack/writer.h"
#include "events/window_blocks.h"
#include "tests/support/results.h"

namespace jankbox {

WindowBuilder::WindowBuilder() {
  window.id = RandomHex(32);
  window.machine_id = "0123456789ABCDEF";
  window.boot_id = "6f1d1c0e-52a7-4b0c-9d58-0c2f3a7be914";
  window.build = "build-7";
  window.model = "devkit";
  window.begin = window.complete_since = kBegin;
  window.end = kEnd;
  window.mono_to_real_offset = kMonoToReal;
  window.kernel_events = {"block/block_rq_complete", "sched/sched_switch"};
  window.system = {.cpu_brand = "Test CPU",
                   .logical_cores = 4,
                   .memory_total_bytes = 4 * kGiB,
                   .block_devices = {{"mmcblk0", kDisk, 32 * kGiB, false}},
                   .system = "Linux",
                   .kernel_release = "6.1.0-18-arm64",
                   .machine = "aarch64"};
}

WindowBuilder WindowBuilder::Jank() {
  constexpr uint32_t kPid = 812;
  constexpr Nanos kStart = kBegin + 9 * kSecond;
  constexpr Nanos kFinish = kStart + 552 * kMillisecond;
  constexpr Nanos kBudget = 16 * kMillisecond;
  WindowBuilder builder;
  builder.AddProcess(kPid, "player");
  const events::ClientId client = builder.AddApp(kPid, "player", {"save_state"});
  builder.Add(kStart, events::FrameBegin{{client, kPid}, 1, kStart, kBudget});
  builder.Add(kStart + 2 * kMillisecond, events::SliceBegin{{client, kPid, 1}});
  builder.Add(kStart + 3 * kMillisecond, events::SchedSwitch{events::TaskState::kBlocked, kPid, 0, 1, 120});
  builder.Add(kFinish - 8 * kMillisecond, events::RequestDone{{.operation = events::Operation::kWrite,
                                                               .sector = 2048,
                                                               .device = kDisk,
                                                               .sectors = 8,
                                                               .latency = 541 * kMillisecond,
                                                               .submitter_tid = kPid,
                                                               .flags = events::RequestFlags::kSync}});
  builder.Add(kFinish - 2 * kMillisecond, events::SliceEnd{{client, kPid}});
  builder.Add(kFinish, events::FrameEnd{{client, kPid}, 1, kStart, kBudget});
  builder.window.glitches.push_back({.kind = events::GlitchKind::kJank,
                                     .at = kFinish,
                                     .start = kStart,
                                     .end = kFinish,
                                     .app = "player",
                                     .app_version = "2.1",
                                     .client = client,
                                     .pid = kPid,
                                     .tid = kPid,
                                     .frame = 1,
                                     .budget = kBudget});
  return builder;
}

events::TextId WindowBuilder::AddText(events::TextKind kind, std::string value, std::string executable) {
  const events::TextId id = window.texts.size() + 1;
  window.texts[id] = {kind, std::move(value), std::move(executable)};
  return id;
}

void WindowBuilder::AddProcess(uint32_t pid, std::string name) {
  window.tasks.push_back({{pid, pid, 1, AddText(events::TextKind::kTaskName, std::move(name))}});
}

events::ClientId WindowBuilder::AddApp(uint32_t pid, std::string name, std::vector<std::string> names) {
  const events::ClientId client = window.apps.size() + 1;
  window.apps[client] = {pid, std::move(name), "2.1", std::move(names)};
  return client;
}

void WindowBuilder::AddRawBlock(std::vector<uint64_t> words) {
  CloseBlock();
  words_ = std::move(words);
  CloseBlock();
}

void WindowBuilder::AddRequests(size_t count) {
  constexpr uint32_t kPid = 900;
  AddProcess(kPid, "copier");
  std::mt19937_64 random(count);
  const Nanos step = (kEnd - kBegin) / static_cast<Nanos>(count + 1);
  const auto below = [&](Nanos limit) { return static_cast<Nanos>(random() % limit); };
  for (size_t i = 0; i < count; ++i) {
    Add(kBegin + static_cast<Nanos>(i) * step + below(step),
        events::RequestDone{{.operation = events::Operation::kWrite,
                             .sector = random() % (1 << 18) * 8,
                             .device = kDisk,
                             .sectors = 8,
                             .latency = 50 * kMicrosecond + below(200 * kMicrosecond),
                             .queue_latency = below(5 * kMicrosecond),
                             .submitter_tid = kPid}});
  }
}

void WindowBuilder::CloseBlock() {
  events::AppendBlock(closed_blocks_, next_sequence_++, kBegin, words_);
  words_.clear();
}

std::string WindowBuilder::Blocks() const {
  std::string file = closed_blocks_;
  events::AppendBlock(file, next_sequence_, kBegin, words_);
  return file;
}

std::string WindowBuilder::Bundle() const {
  const Fd file = Must(MakeMemoryFile("bundle"));
  Must(bundle::WriteBundle(window, Blocks(), settings, kKey, file.get()));
  return std::string(Must(Mapping::ReadWholeFile(file.get())).bytes());
}

}  // namespace jankbox
