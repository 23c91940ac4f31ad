#include "agent/sources/ftrace/kernel_decoder.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <map>

#include "base/files.h"
#include "tests/agent/sources/ftrace/raw_events.h"
#include "tests/support/results.h"
#include "tests/support/shared_data.h"

namespace jankbox::agent {
namespace {

using FormatFiles = std::map<std::string, std::string>;

constexpr const char* kDecodedEvents[] = {"block/block_getrq", "block/block_rq_issue",
                                          "block/block_rq_complete", "sched/sched_switch"};
constexpr uint32_t kMmc = events::DeviceNumber(179, 8);
constexpr uint64_t kFarSector = 0x1'2345'6789;

// As on Linux 7.3, where ioprio moves rwbs and makes room for more letters.
FormatFiles LayoutsWithIoprio() {
  return {{"block/block_getrq", FormatFile(1, {"dev_t dev/4", "sector_t sector/8", "unsigned int nr_sector/4",
                                               "char rwbs[10]/10"})},
          {"block/block_rq_issue",
           FormatFile(2, {"dev_t dev/4", "sector_t sector/8", "unsigned int nr_sector/4",
                          "unsigned int bytes/4", "unsigned short ioprio/2", "char rwbs[10]/10"})},
          {"block/block_rq_complete",
           FormatFile(3, {"dev_t dev/4", "sector_t sector/8", "unsigned int nr_sector/4", "int error/4",
                          "unsigned short ioprio/2", "char rwbs[10]/10"})}};
}

// As on kernels from before ioprio. A padded one has a word after the common fields, which moves the rest.
FormatFiles OlderLayouts(bool is_padded, const std::string& error_field, std::string switch_format) {
  const auto block = [&](int id, const std::vector<std::string>& more) {
    std::vector<std::string> fields = {"dev_t dev/4", "sector_t sector/8", "unsigned int nr_sector/4"};
    if (is_padded) fields.insert(fields.begin(), "int common_padding/4");
    fields.insert(fields.end(), more.begin(), more.end());
    fields.emplace_back("char rwbs[8]/8");
    return FormatFile(id, fields);
  };
  return {{"block/block_getrq", block(1, {})},
          {"block/block_rq_issue", block(2, {"unsigned int bytes/4"})},
          {"block/block_rq_complete", block(3, {Format("int {}/4", error_field)})},
          {"sched/sched_switch", std::move(switch_format)}};
}

template <class Record>
struct Decoding {
  explicit Decoding(FormatFiles given) : formats(std::move(given)) {
    for (const auto& [name, text] : formats) decoder.RegisterEvent(name, Must(EventFormat::Parse(text)));
  }

  void Block(const std::string& event, uint16_t cpu, Nanos time, const std::string& rwbs = "FWFSM") {
    RawEventWriter raw(formats.at("block/" + event));
    raw.Set("common_pid", 4321).Set("dev", kMmc).Set("sector", kFarSector).Set("nr_sector", 24);
    if (event == "block_rq_complete")
      raw.Set(raw.Has("error") ? "error" : "errors", static_cast<uint32_t>(-EIO));
    decoder.OnEvent(cpu, time, raw.SetText("rwbs", rwbs).bytes());
  }

  FormatFiles formats;
  KeptRecords<Record> kept;
  RecordSink sink{kept};
  TextTable texts;
  TaskTable tasks{texts, sink, false};
  KernelDecoder decoder{sink, tasks, [](const events::PairedRequest&, Nanos) {}};
};

void ExpectTheRequest(const FormatFiles& formats) {
  Decoding<events::RequestDone> kernel(formats);
  kernel.Block("block_getrq", 0, 1000);
  kernel.Block("block_rq_issue", 0, 1300);
  kernel.Block("block_rq_complete", 3, 9300);
  using Flags = events::RequestFlags;
  const events::RequestDone expected{{.operation = events::Operation::kWrite,
                                      .sector = kFarSector,
                                      .device = kMmc,
                                      .sectors = 24,
                                      .latency = 8000,
                                      .error = EIO,
                                      .queue_latency = 300,
                                      .cpu = 3,
                                      .submitter_tid = 4321,
                                      .flags = Flags::kPreflush | Flags::kFua | Flags::kSync | Flags::kMeta}};
  ASSERT_EQ(kernel.kept.all.size(), 1u);
  EXPECT_EQ(events::Encode(kernel.kept.all[0], 0), events::Encode(expected, 0));
}

void ExpectTheSwitch(const FormatFiles& formats) {
  Decoding<events::SchedSwitch> kernel(formats);
  RawEventWriter raw(formats.at("sched/sched_switch"));
  raw.Set("prev_pid", 4321).Set("prev_state", 2).Set("next_pid", 77).Set("next_prio", 110);
  kernel.decoder.OnEvent(5, 1000, raw.bytes());
  const events::SchedSwitch expected{events::TaskState::kBlocked, 4321, 77, 5, 110};
  ASSERT_EQ(kernel.kept.all.size(), 1u);
  EXPECT_EQ(events::Encode(kernel.kept.all[0], 0), events::Encode(expected, 0));
}

TEST(KernelDecoder, ARequestAndASwitchAreTheSameUnderEachKernelsLayout) {
  for (const FormatFiles& formats :
       {OlderLayouts(true, "errors", SwitchFormatFile(4, 4, "SDTtZXxW", 512)),
        OlderLayouts(false, "errors", SwitchFormatFile(4, 8, "SDTtZXxKWP", 1024)),
        OlderLayouts(false, "error", SwitchFormatFile(4, 8, "SDTtXZPI", 0))}) {
    ExpectTheRequest(formats);
    ExpectTheSwitch(formats);
  }

  // Real kernels' own files are tried too, where the reference files are present.
  if (SharedPath("data/formats").empty()) return;
  int kernels = 0;
  for (const auto& kernel : std::filesystem::directory_iterator(SharedPath("data/formats"))) {
    SCOPED_TRACE(kernel.path());
    FormatFiles formats;
    for (const char* name : kDecodedEvents)
      formats[name] = Must(ReadFile(Format("{}/events/{}/format", kernel.path().string(), name)));
    ExpectTheRequest(formats);
    ExpectTheSwitch(formats);
    ++kernels;
  }
  EXPECT_GE(kernels, 5);
}

TEST(KernelDecoder, ARequestIsTheSameUnderALayoutWithIoprio) { ExpectTheRequest(LayoutsWithIoprio()); }

TEST(KernelDecoder, AnOverrunBetweenIssueAndCompletionLeavesNoLatency) {
  Decoding<events::RequestDone> kernel(LayoutsWithIoprio());
  kernel.Block("block_rq_issue", 0, 10 * kSecond, "WS");
  kernel.decoder.OnLoss(0, 10 * kSecond, 11 * kSecond, 5);
  kernel.Block("block_rq_complete", 0, 30 * kSecond, "WS");
  EXPECT_EQ(kernel.kept.all.at(0).latency, events::kUnknownLatency);
  EXPECT_EQ(kernel.decoder.requests().TakeAnomalies(),
            (events::Counts{{"request_completion_unseen", 1}, {"request_issue_unseen", 1}}));
}

}  // namespace
}  // namespace jankbox::agent
