#include "analysis/fleet/repeats.h"

#include <gmock/gmock.h>

namespace jankbox::fleet {
namespace {

using testing::ElementsAre;

// Returns the durations that count, in the order of the glitches.
std::vector<Nanos> Counted(const std::vector<std::pair<Sighting, Nanos>>& glitches) {
  std::vector<SeenGlitch> seen;
  seen.reserve(glitches.size());
  for (const auto& [sighting, duration] : glitches) seen.push_back({&sighting, duration});
  FindRepeats(seen);
  std::vector<Nanos> counted;
  for (size_t i = 0; i < seen.size(); ++i) {
    if (seen[i].original == i) counted.push_back(seen[i].duration);
  }
  return counted;
}

TEST(Repeats, FramesThatCatchUpAreOneStallAndFramesInARowAreNot) {
  EXPECT_THAT(Counted({{{"jank", 0, 1}, 500}, {{"jank", 16, 1}, 485}, {{"jank", 32, 1}, 470}}),
              ElementsAre(500));
  EXPECT_THAT(Counted({{{"jank", 0, 1}, 500}, {{"jank", 500, 1}, 200}, {{"jank", 690, 1}, 150}}),
              ElementsAre(500, 200, 150));
}

TEST(Repeats, OneCauseJoinsAReportToATriggerButNotTwoTriggers) {
  EXPECT_THAT(Counted({{{"report", 0, 3, 9}, 900}, {{"jank", 0, 1, 9}, 500}, {{"jank", 0, 2, 9}, 400}}),
              ElementsAre(500, 400));
  EXPECT_THAT(Counted({{{"report", 0, 3, 0}, 900}, {{"jank", 0, 1, 0}, 500}}), ElementsAre(900, 500));
}

TEST(Repeats, ReportsOfTheEndOfAStallJoinTheTriggerOfItsStart) {
  EXPECT_THAT(Counted({{{"freeze", 0, 1}, 200}, {{"report", 600, 1}, 100}, {{"report", 0, 1}, 700}}),
              ElementsAre(700));
}

TEST(Repeats, MomentsRepeatOnlyAtTheSameTime) {
  EXPECT_THAT(
      Counted({{{"crash", 5, 1}, kNoLength}, {{"crash", 5, 1}, kNoLength}, {{"crash", 6, 1}, kNoLength}}),
      ElementsAre(kNoLength, kNoLength));
}

}  // namespace
}  // namespace jankbox::fleet
