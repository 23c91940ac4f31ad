#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/bundle/bundle_parts.h"
#include "tests/bundle/window_builder.h"

namespace jankbox::bundle {
namespace {

using namespace events;
using testing::ElementsAre;

// The window runs from 100 s to 112 s.
class Rows : public testing::Test, protected WindowBuilder {
 protected:
  Rows() { settings.privacy.anonymize = false; }

  TextId Name(const char* name) { return AddText(TextKind::kTaskName, name); }
  std::vector<std::string> Lines(const std::string& stream) const { return LinesOf(Bundle(), stream); }

  void AddWrite(Nanos issued, Nanos done, uint32_t tid) {
    Add(done, RequestDone{{.operation = Operation::kWrite, .latency = done - issued, .submitter_tid = tid}});
  }
  // "pid command" for each request.
  std::vector<std::string> Submitters() const {
    std::vector<std::string> submitters;
    for (const std::string& line : Lines("ds")) {
      submitters.push_back(Format("{} {}", Split(line, ',')[2], Split(line, ',')[4]));
    }
    return submitters;
  }
};

TEST_F(Rows, RequestsFollowIoTracersSchema) {
  window.tasks.push_back({{41, 40, 7, Name("writer")}});
  Add(kBegin + 1'500'000'999, RequestDone{{.operation = Operation::kWrite,
                                           .sector = 2048,
                                           .device = kDisk + 3,
                                           .sectors = 1 << 24,
                                           .latency = 500'000'600,
                                           .queue_latency = 12'000,
                                           .cpu = 2,
                                           .submitter_tid = 41,
                                           .flags = RequestFlags::kSync | RequestFlags::kFua}});
  Add(kEnd, RequestDone{{.operation = Operation::kFlush, .device = kDisk, .error = EIO}});
  EXPECT_THAT(
      Lines("ds"),
      ElementsAre("2025-01-02 03:04:06.500000,write,40,41,writer,2048,8589934592,500.001,179:3,sync|fua,2,7,"
                  "0.012,,,1,101500000999",
                  "2025-01-02 03:04:17.000000,flush,,,,0,0,,179:0,,0,,,,,2,112000000000"));
  EXPECT_THAT(Lines("ds_error"), ElementsAre("2,5,112000000000"));
}

TEST_F(Rows, OnlyThisWindowsPendingRequestsCount) {
  const RequestPending pending = {
      {.operation = Operation::kRead, .sector = 8, .device = kDisk, .sectors = 8, .latency = 3 * kSecond}};
  for (const Nanos mono : {kEnd - kSecond, kEnd, kEnd + kSecond}) Add(mono, pending);
  EXPECT_THAT(Lines("ds_pending"), ElementsAre("read,,,,8,4096,3000.000,179:0,,,,112000000000"));
  EXPECT_THAT(Lines("ds"), ElementsAre());
}

TEST_F(Rows, ASubmitterIsWhoHadTheIdAtTheSubmission) {
  const TextId first = Name("first"), renamed = Name("renamed"), second = Name("second");
  Add(103 * kSecond, TaskRename{{50, 50, 1, renamed}, first});
  Add(105 * kSecond, TaskExit{{50, 50, 1, renamed}});
  Add(107 * kSecond, TaskFork{{50, 60, 1, second}, 60});
  window.tasks.push_back({{50, 60, 1, second}});
  Add(99 * kSecond, TaskExit{{70, 70, 1, Name("early")}});

  AddWrite(98 * kSecond, 101 * kSecond, 70);
  AddWrite(102 * kSecond, 104 * kSecond, 50);
  AddWrite(104 * kSecond, 108 * kSecond, 50);
  AddWrite(108 * kSecond, 109 * kSecond, 50);
  AddWrite(108 * kSecond, 110 * kSecond, 99);
  EXPECT_THAT(Submitters(), ElementsAre("70 early", "50 first", "50 renamed", "60 second", " "));
}

TEST_F(Rows, TasksAliveAtTheStartAreWorkedOutBackwards) {
  const TextId shell = Name("shell"), tool = Name("tool"), late = Name("late");
  window.tasks = {
      {{2, 2, 0, AddText(TextKind::kKernel, "kthreadd")}}, {{11, 11, 10, tool}}, {{12, 12, 1, late}}};
  Add(90 * kSecond, TaskFork{{12, 12, 1, Name("stale")}, 1});
  Add(95 * kSecond, TaskExit{{9, 9, 1, shell}});
  Add(101 * kSecond, TaskFork{{11, 11, 10, shell}, 10});
  Add(102 * kSecond, TaskRename{{11, 11, 10, tool}, shell});
  Add(102 * kSecond, TaskExec{{11, 11, 10, tool}, AddText(TextKind::kPath, "/opt/tool")});
  Add(103 * kSecond, TaskExit{{10, 10, 1, shell}});
  Add(113 * kSecond, TaskRename{{12, 12, 1, late}, Name("during")});
  EXPECT_THAT(
      Lines("task"),
      ElementsAre("alive,2,2,,kthreadd,1,,,100000000000",   //
                  "alive,10,10,1,shell,0,,,100000000000",   //
                  "alive,12,12,1,during,0,,,100000000000",  //
                  "fork,11,11,10,shell,0,10,,101000000000", "rename,11,11,10,tool,0,,,102000000000",
                  "exec,11,11,10,tool,0,,/opt/tool,102000000000", "exit,10,10,1,shell,0,,,103000000000"));
}

TEST_F(Rows, SchedulerEventsStayInsideTheWindow) {
  const SchedSwitch change = {TaskState::kBlocked, 5, 0, 1, 120};
  for (const Nanos mono : {kEnd + 1, kEnd, kBegin - 1}) Add(mono, change);
  Add(kBegin, SchedWaking{Context::kSoftIrq, 6, 5, 3});
  EXPECT_THAT(Lines("sched"), ElementsAre("waking,3,,,,,6,5,softirq,100000000000",
                                          "switch,1,5,blocked,0,120,,,,112000000000"));
}

TEST_F(Rows, EachSdkEventIsOneRow) {
  const ClientId client = AddApp(30, "game", {"draw", "fps"});
  Add(kBegin + 1, FrameBegin{{client, 31}, 9, 1000, 16});
  Add(kBegin + 2, SliceBegin{{client, 31, 1}});
  Add(kBegin + 3, events::Counter{{client, 31, 2}, INT64_MIN});
  Add(kBegin + 4, Instant{{client, 31, 1}});
  Add(kBegin + 5, SliceEnd{{client, 31}});
  Add(kBegin + 6, Heartbeat{{client, 31}, 0});
  Add(kBegin + 7, FrameEnd{{client, 32}, 9, 1000, 16});
  Add(kBegin + 8, FrameCancel{{client, 31}, UINT64_MAX, -1, INT64_MAX});
  EXPECT_THAT(Lines("app"),
              ElementsAre("frame_begin,game,2.1,1,30,31,,,9,1000,16,100000000001",
                          "slice_begin,game,2.1,1,30,31,draw,,,,,100000000002",
                          "counter,game,2.1,1,30,31,fps,-9223372036854775808,,,,100000000003",
                          "instant,game,2.1,1,30,31,draw,,,,,100000000004",
                          "slice_end,game,2.1,1,30,31,,,,,,100000000005",
                          "heartbeat,game,2.1,1,30,31,,,,,0,100000000006",
                          "frame_end,game,2.1,1,30,32,,,9,1000,16,100000000007",
                          "frame_cancel,game,2.1,1,30,31,,,18446744073709551615,,,100000000008"));
}

TEST_F(Rows, AppStampsGoThroughTheClockMap) {
  window.clock_pairs = {{0, 0}, {2 * kEnd, kEnd}};
  Add(2 * (kBegin + 500), Instant{{AddApp(30, "game"), 31}});
  EXPECT_THAT(Lines("app"), ElementsAre(testing::EndsWith(",100000000500")));
}

TEST_F(Rows, ProcessesRunFromTheSweepBeforeTheWindowToJustAfterIt) {
  window.mono_to_boot_offset = 50 * kSecond;
  const ProcessSample sample = {.pid = 8,
                                .state = 'D',
                                .name = Name("db"),
                                .command_line = AddText(TextKind::kCommandLine, {"db\0-x\0", 6}),
                                .virtual_kib = 900,
                                .resident_kib = 80,
                                .started_after_boot = 90 * kSecond,
                                .load_5s = 1205,
                                .load_2m = 0};
  for (const Nanos second : {92, 97, 113, 200}) Add(second * kSecond, sample);
  Add(97 * kSecond, ProcessSample{.pid = 9, .state = '"', .started_after_boot = -1});
  EXPECT_THAT(
      Lines("process"),
      ElementsAre("2025-01-02 03:04:02.000000,8,db,db -x,900,80,2025-01-02 03:03:05.000000,12.05,0.00,,"
                  "disk-sleep,97000000000",
                  "2025-01-02 03:04:02.000000,9,,,0,0,,,,,,97000000000", testing::EndsWith(",113000000000")));
}

TEST_F(Rows, FrozenThreadsAndSummariesAreKept) {
  Add(kEnd + kSecond, ThreadSample{8, 9, 'S', Name("ui"), AddText(TextKind::kKernel, "futex_wait"),
                                   AddText(TextKind::kKernel, "futex_wait;do_futex"), 202});
  Add(kBegin, ThreadSample{8, 10, 'R'});
  window.summaries = {{10 * kSecond, 60, 2, 40 * kMillisecond, 0, 0, 1}};
  EXPECT_THAT(Lines("thread_sample"),
              ElementsAre("8,10,,running,,,,,,,100000000000",
                          "8,9,ui,sleeping,202,futex_wait,futex_wait;do_futex,,,,113000000000"));
  EXPECT_THAT(Lines("summary"), ElementsAre("2025-01-02 03:02:35.000000,60,2,40.000,0,,1,10000000000"));
}

}  // namespace
}  // namespace jankbox::bundle
