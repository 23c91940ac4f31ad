#include "analysis/diagnosis/overview.h"

#include <gmock/gmock.h>

#include "tests/bundle/window_builder.h"
#include "tests/support/results.h"

namespace jankbox::analysis {
namespace {

using namespace events;
using testing::ElementsAre;

// Times are in milliseconds from the window's begin. It is 12 s long.
class OverviewOfWindow : public testing::Test, protected WindowBuilder {
 protected:
  static constexpr uint32_t kUi = 30, kWorker = 31;
  static constexpr uint32_t kDraw = 1, kLoad = 2;

  static Nanos At(Nanos ms) { return kBegin + ms * kMillisecond; }

  template <class Mark>
  void Frame(Nanos ms, uint64_t frame, Nanos start_ms, uint32_t tid = kUi) {
    Add(At(ms), Mark{{client_, tid}, frame, At(start_ms), 16 * kMillisecond});
  }
  void Slice(uint32_t tid, uint32_t name, Nanos begin_ms, Nanos end_ms) {
    Add(At(begin_ms), SliceBegin{{client_, tid, name}});
    Add(At(end_ms), SliceEnd{{client_, tid}});
  }
  static events::Request Write(Nanos latency_ms) {
    return {.operation = Operation::kWrite, .device = kDisk, .latency = latency_ms * kMillisecond};
  }

  Overview Read() const { return Summarize(Must(ReadTrace(bundle::MemorySource(Bundle())))); }
  std::vector<std::string> SlowestFrames() const {
    std::vector<std::string> lines;
    for (const SlowFrame& frame : Read().frames.slowest) {
      const auto& slice = frame.longest_slice;
      lines.push_back(Format("#{} {}{}{}", frame.frame, frame.duration / kMillisecond,
                             frame.ongoing ? "+" : "",
                             slice ? Format(" {} {}", slice->name, slice->duration / kMillisecond) : ""));
    }
    return lines;
  }

  const ClientId client_ = AddApp(kUi, "game", {"draw", "load"});
};

TEST_F(OverviewOfWindow, FramesAreRankedFromTheirIntendedStart) {
  uint64_t frame = 0;
  for (const Nanos ms : {10, 300, 16, 40, 17, 5, 200}) {
    const Nanos start = static_cast<Nanos>(++frame) * 1000;
    Frame<FrameBegin>(start + 4, frame, start);
    Frame<FrameEnd>(start + ms, frame, start);
  }
  EXPECT_THAT(SlowestFrames(), ElementsAre("#2 300", "#7 200", "#4 40", "#5 17", "#3 16"));
  const FrameOverview frames = Read().frames;
  EXPECT_EQ(frames.count, 7u);
  EXPECT_EQ(frames.late, 4u);
  EXPECT_EQ(frames.slowest[0].Lateness(), 284 * kMillisecond);
}

TEST_F(OverviewOfWindow, AFramesSliceIsOnTheThreadThatBeganIt) {
  Slice(kUi, kDraw, 0, 900);
  Frame<FrameBegin>(1000, 1, 1000);
  Slice(kUi, kDraw, 1001, 1010);
  Slice(kUi, kLoad, 1020, 1100);
  Slice(kUi, kDraw, 1030, 1040);
  Slice(kWorker, kDraw, 1001, 1199);
  Frame<FrameEnd>(1200, 1, 1000, kWorker);
  Slice(kUi, kDraw, 1300, 5000);
  EXPECT_THAT(SlowestFrames(), ElementsAre("#1 200 load 80"));
}

TEST_F(OverviewOfWindow, FramesMayLackABeginOrAnEnd) {
  Frame<FrameEnd>(100, 1, -400);
  Frame<FrameBegin>(200, 2, 200);
  Frame<FrameCancel>(300, 2, 200);
  Frame<FrameBegin>(9000, 3, 9000);
  Add(At(9500), SliceBegin{{client_, kUi, kLoad}});
  EXPECT_THAT(SlowestFrames(), ElementsAre("#3 3000+ load 2500", "#1 500"));
}

TEST_F(OverviewOfWindow, AnOpenFrameStopsWhenItsProcessExits) {
  Frame<FrameBegin>(1000, 1, 1000);
  Add(At(1002), TaskExit{{kWorker, kUi, 1}});
  Add(At(1005), TaskExit{{kUi, kUi, 1}});
  EXPECT_THAT(SlowestFrames(), ElementsAre("#1 5+"));
}

TEST_F(OverviewOfWindow, AFrameWhoseEndMayBeLostIsNotCalledSlow) {
  Frame<FrameBegin>(1000, 1, 1000);
  Add(At(3000), KernelLoss{0, 1, At(2000)});
  EXPECT_THAT(SlowestFrames(), ElementsAre("#1 11000+"));
  window.complete_since = At(2000);
  EXPECT_THAT(SlowestFrames(), ElementsAre());
}

TEST_F(OverviewOfWindow, RequestsIncludeTheFailedAndTheUnfinished) {
  events::Request failed = Write(700);
  failed.error = EIO;
  Add(At(100), RequestDone{Write(20)});
  Add(At(200), RequestDone{{.operation = Operation::kRead}});
  Add(At(1000), RequestDone{failed});
  Add(kEnd, RequestPending{Write(3000)});

  const RequestOverview requests = Read().requests;
  EXPECT_THAT(requests, testing::FieldsAre(3, 1, 1, testing::SizeIs(3)));
  std::vector<std::string> lines;
  for (const SlowRequest& request : requests.slowest) {
    lines.push_back(Format("{} {} {} {} {}", request.device_name, (request.start - kBegin) / kMillisecond,
                           request.duration / kMillisecond, request.in_flight, request.error));
  }
  EXPECT_THAT(lines,
              ElementsAre("mmcblk0 9000 3000 true 0", "mmcblk0 300 700 false 5", "mmcblk0 80 20 false 0"));
}

TEST_F(OverviewOfWindow, ABundleThatIsCutAfterItsRowsIsAnError) {
  std::string tar = Bundle();
  tar.resize(tar.size() - 1024);
  EXPECT_THAT(ErrorOf(ReadTrace(bundle::MemorySource(tar))), testing::HasSubstr("cut short"));
}

}  // namespace
}  // namespace jankbox::analysis
