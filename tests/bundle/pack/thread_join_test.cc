#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/bundle/bundle_parts.h"
#include "tests/bundle/window_builder.h"

namespace jankbox::bundle {
namespace {

using namespace events;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Process 500, which knows itself as 1.
class NamespacedApp : public testing::Test, protected WindowBuilder {
 protected:
  static constexpr uint32_t kPid = 500;
  static constexpr uint32_t kFirstSpareId = (1 << kTidBits) - 1;

  NamespacedApp() : client_(AddApp(kPid, "boxed")) {
    AddProcess(kPid, "boxed");
    window.apps[client_].kernel_tids = {{1, kPid}};
  }

  static Nanos At(int milliseconds) { return kBegin + milliseconds * kMillisecond; }

  void Live(uint32_t tid, int born, int ended, uint32_t pid = kPid) {
    Add(At(born), TaskFork{{tid, pid}, pid});
    Add(At(ended), TaskExit{{tid, pid}});
  }
  void RunOn(uint16_t cpu, uint32_t tid, int from, int to) {
    Add(At(from), SchedSwitch{.next_tid = tid, .cpu = cpu});
    Add(At(to), SchedSwitch{.prev_tid = tid, .cpu = cpu});
  }
  void Mark(uint32_t own_id, int when) { Add(At(when), Instant{{client_, own_id}}); }

  std::vector<uint32_t> TidsOfMarks() const {
    std::vector<uint32_t> tids;
    for (const std::string& line : LinesOf(Bundle(), "app"))
      tids.push_back(ParseNumber<uint32_t>(Split(line, ',')[5]).value_or(0));
    return tids;
  }

  ClientId client_;
};

TEST_F(NamespacedApp, LiveThreadsAreJoinedWithNoKernelEvents) {
  window.apps[client_].kernel_tids[2] = 507;
  Mark(1, 10);
  Mark(2, 11);
  EXPECT_THAT(TidsOfMarks(), ElementsAre(kPid, 507));
  EXPECT_THAT(AllText(Bundle()), Not(HasSubstr("unjoined_threads")));
}

TEST_F(NamespacedApp, AnEndedThreadIsTheOneOfItsProcessThatRanAtEachRecord) {
  Live(510, 1, 90);
  Live(511, 2, 90);
  Live(600, 3, 90, 600);
  RunOn(0, 510, 10, 20);
  RunOn(1, 511, 10, 30);
  RunOn(2, 600, 10, 30);
  RunOn(3, kPid, 10, 30);
  Mark(3, 12);
  Mark(2, 15);
  Mark(2, 25);
  EXPECT_THAT(TidsOfMarks(), ElementsAre(510, 511, 511));
}

TEST_F(NamespacedApp, ThreadsThatAlwaysRanTogetherPairUpInTheOrderOfTheirBirths) {
  Live(510, 1, 90);
  Live(520, 2, 90);
  RunOn(1, 510, 10, 20);
  RunOn(0, 520, 10, 20);
  Mark(3, 12);
  Mark(2, 15);
  EXPECT_THAT(TidsOfMarks(), ElementsAre(520, 510));
}

TEST_F(NamespacedApp, NothingIsGuessedOnceTheKernelsIdsHaveWrapped) {
  Live(520, 1, 90);
  Live(510, 2, 90);
  RunOn(1, 510, 10, 20);
  RunOn(0, 520, 10, 20);
  Mark(2, 12);
  Mark(3, 15);
  EXPECT_THAT(TidsOfMarks(), ElementsAre(kFirstSpareId, kFirstSpareId - 1));
  EXPECT_THAT(AllText(Bundle()), HasSubstr("unjoined_threads"));
}

TEST_F(NamespacedApp, AThreadThatRanAmidLostEventsIsNotTakenForAnother) {
  Live(510, 1, 90);
  RunOn(0, 510, 10, 20);
  AddProcess(kFirstSpareId, "bystander");
  Add(At(18), KernelLoss{.cpu = 1, .events = 2, .since = At(11)});
  Mark(3, 12);
  EXPECT_THAT(TidsOfMarks(), ElementsAre(kFirstSpareId - 1));
}

TEST_F(NamespacedApp, ItsGlitchesAreJoinedAndOtherAppsAreLeftAlone) {
  Live(510, 1, 90);
  RunOn(0, 510, 10, 20);
  Mark(2, 12);
  Add(At(13), Instant{{AddApp(700, "plain"), 2}});
  window.glitches.push_back({.at = At(12), .client = client_, .pid = kPid, .tid = 2});
  EXPECT_THAT(TidsOfMarks(), ElementsAre(510, 2));
  EXPECT_THAT(AllText(Bundle()), testing::ContainsRegex("\"tid\": ?510"));
}

}  // namespace
}  // namespace jankbox::bundle
