#include "record/summary_view.h"

#include <gtest/gtest.h>

namespace jankbox::record {
namespace {

TEST(SummaryView, TheLiveCountsShowRowsThatASlowDiskCost) {
  EXPECT_EQ(CountsText({.rows = {{"ds", 7}, {"fs", 0}}}), "ds 7, lost events 0");
  EXPECT_EQ(CountsText({.rows = {{"ds", 7}}, .lost = {{"kernel_events", 2}, {"rows_not_written", 80}}}),
            "ds 7, lost events 2, lost rows 80");
}

TEST(SummaryView, TheSummarySaysWhatIsMissing) {
  const std::string text = SummaryText({.lost = {{"request_issue_unseen", 3}}, .missing = {"Cut short."}});
  EXPECT_TRUE(text.ends_with("\n  request_issue_unseen 3\n  Cut short.\n")) << text;
}

}  // namespace
}  // namespace jankbox::record
