#include "agent/sources/ftrace/ring_reader.h"

#include <gtest/gtest.h>

#include <fstream>
#include <map>

#include "base/files.h"
#include "tests/agent/sources/ftrace/raw_events.h"
#include "tests/support/results.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace jankbox::agent {
namespace {

// Plain files in place of the kernel's rings, to plant orders and faults that no kernel makes on demand.
class WrittenRings : public testing::Test, protected RingConsumer {
 protected:
  static constexpr size_t kPageBytes = 4096;

  // A page of four-byte events, the first at `start` and each further one `step` later.
  void AppendPage(int cpu, Nanos start, uint32_t step, int events, bool follows_loss = false) {
    std::string page(kPageBytes, '\0');
    const uint64_t header[] = {static_cast<uint64_t>(start),
                               8 * static_cast<uint64_t>(events) | (follows_loss ? ~uint64_t{0} << 31 : 0)};
    memcpy(page.data(), header, sizeof header);
    for (int i = 0; i < events; ++i) {
      const uint32_t length_and_delta = 1 | (i == 0 ? 0 : step) << 5;
      memcpy(&page[sizeof header + 8 * static_cast<size_t>(i)], &length_and_delta, sizeof length_and_delta);
    }
    std::ofstream(dir_ / Format("per_cpu/cpu{}/trace_pipe_raw", cpu), std::ios::app | std::ios::binary)
        << page;
  }

  RingReader Open() {
    for (const int cpu : {0, 4}) dir_.Write(Format("per_cpu/cpu{}/trace_pipe_raw", cpu), "");
    dir_.Write("per_cpu/cpu1/stats", "entries: 0\noverrun: 702\ncommit overrun: 0\n");
    return Must(RingReader::Open(folder_.get(), {8, kPageBytes}));
  }

  void OnEvent(uint16_t cpu, Nanos time, RawEvent /*event*/) override {
    seen_ += Format("{}@{} ", cpu, time);
  }
  void OnLoss(uint16_t cpu, Nanos since, Nanos until, uint64_t events) override {
    seen_ += Format("lost{}@{}..{}={} ", cpu, since, until, events);
  }

  TempDir dir_;
  Fd folder_ = Must(OpenFile(dir_.path(), O_RDONLY | O_DIRECTORY));
  std::string seen_;
};

TEST_F(WrittenRings, MergeByTimeAndHoldLaterEventsOver) {
  RingReader reader = Open();
  AppendPage(0, 20, 20, 2);
  AppendPage(0, 60, 0, 1);
  AppendPage(4, 10, 20, 3);
  reader.Drain(45, *this);
  EXPECT_EQ(seen_, "4@10 0@20 4@30 0@40 ");
  reader.Drain(100, *this);
  EXPECT_EQ(seen_, "4@10 0@20 4@30 0@40 4@50 0@60 ");
}

TEST_F(WrittenRings, ACpuThatComesBackIsReadAndItsOverrunCounted) {
  RingReader reader = Open();
  AppendPage(0, 10, 0, 1);
  reader.Drain(15, *this);
  AppendPage(1, 20, 0, 1);
  AppendPage(1, 90, 0, 1, true);
  AppendPage(0, 50, 0, 1);
  reader.Drain(100, *this);
  EXPECT_EQ(seen_, "0@10 1@20 lost1@20..90=702 0@50 1@90 ");
}

// Returns `written`, and the kernel's own file too where the reference files are present.
std::vector<std::string> WrittenAndReal(const std::string& written, std::string_view kernel,
                                        std::string_view file) {
  if (SharedPath("data/formats").empty()) return {written};
  return {written, Must(ReadFile(SharedPath(Format("data/formats/{}/events/{}", kernel, file))))};
}

TEST(KernelFormats, TaskStatesMeanTheSameOnEveryKernel) {
  const std::map<std::string, std::string> written = {
      {"hammerhead_3.4.0", SwitchFormatFile(1, 4, "SDTtZXxW", 512)},
      {"flounder_3.10.40", SwitchFormatFile(1, 8, "SDTtZXxKWP", 1024)},
      {"walleye_4.4.88", SwitchFormatFile(1, 8, "SDTtZXxKWPN", 2048)},
      {"raven_5.10.43", SwitchFormatFile(1, 8, "SDTtXZPI", 0)},
      {"debian_6.1", SwitchFormatFile(1, 8, "SDTtXZPI", 0)}};
  using State = events::TaskState;
  const std::tuple<const char*, uint64_t, State> cases[] = {{"raven_5.10.43", 0x80, State::kIdle},
                                                            {"raven_5.10.43", 0x100, State::kPreempted},
                                                            {"raven_5.10.43", 0x20, State::kDead},
                                                            {"debian_6.1", 0, State::kRunnable},
                                                            {"debian_6.1", 2, State::kBlocked},
                                                            {"walleye_4.4.88", 0x82, State::kBlocked},
                                                            {"walleye_4.4.88", 0x402, State::kIdle},
                                                            {"walleye_4.4.88", 0x800, State::kPreempted},
                                                            {"flounder_3.10.40", 0x400, State::kPreempted},
                                                            {"flounder_3.10.40", 0x84, State::kStopped},
                                                            {"hammerhead_3.4.0", 0x200, State::kPreempted},
                                                            {"hammerhead_3.4.0", 0x40, State::kDead}};
  for (const auto& [kernel, raw, state] : cases) {
    for (const std::string& text : WrittenAndReal(written.at(kernel), kernel, "sched/sched_switch/format")) {
      EXPECT_EQ(TaskStateDecoder(Must(EventFormat::Parse(text)).print_format).Decode(raw), state)
          << kernel << " " << raw;
    }
  }
}

TEST(KernelFormats, OffsetsComeFromTheKernelsOwnFiles) {
  const std::string page_of_32_bits =
      "\tfield: u64 timestamp;\toffset:0;\tsize:8;\n"
      "\tfield: local_t commit;\toffset:8;\tsize:4;\n"
      "\tfield: char data;\toffset:12;\tsize:4084;\n";
  for (const std::string& text : WrittenAndReal(page_of_32_bits, "hammerhead_3.4.0", "header_page")) {
    const PageFormat page = Must(PageFormat::Parse(text));
    EXPECT_EQ(page.long_bytes, 4u);
    EXPECT_EQ(page.page_bytes, 4096u);
  }
  const std::string padded = FormatFile(1, {"int common_padding/4", "dev_t dev/4", "int errors/4"});
  for (const std::string& text :
       WrittenAndReal(padded, "hammerhead_3.4.0", "block/block_rq_complete/format")) {
    const EventFormat complete = Must(EventFormat::Parse(text));
    EXPECT_EQ(complete["dev"].offset, 12);
    EXPECT_TRUE(complete["errors"]);
    EXPECT_FALSE(complete["error"]);
  }
}

}  // namespace
}  // namespace jankbox::agent
