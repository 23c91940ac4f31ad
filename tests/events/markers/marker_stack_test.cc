#include "events/markers/marker_stack.h"

#include <gtest/gtest.h>

#include <string>

namespace jankbox::events {
namespace {

// '(' begins a slice, '[' a frame, ')' ends either, and '!' cancels all. In the result, ']' is a frame's end
// and 'x' its cancellation, and a frame's records are followed by its number.
std::string RecordsOf(std::string_view markers) {
  std::string records;
  const auto emit = [&]<class Record>(const Record& record) {
    records += " ()  []x"[static_cast<int>(Record::kKind)];
    if constexpr (requires { record.frame; }) records += std::to_string(record.frame);
  };
  MarkerStack stack;
  uint64_t frames = 0;
  for (const char marker : markers) {
    if (marker == '(') stack.BeginSlice({}, emit);
    if (marker == '[') stack.BeginFrame({.frame = ++frames}, emit);
    if (marker == ')') stack.End({}, emit);
    if (marker == '!') stack.CancelAll({}, emit);
  }
  return records;
}

TEST(MarkerStack, AnEndClosesTheInnermostSliceOrFrame) { EXPECT_EQ(RecordsOf("([()))"), "([1()]1)"); }

TEST(MarkerStack, ANewFrameCancelsTheOpenOneButNotTheSliceAroundIt) {
  EXPECT_EQ(RecordsOf("([([))"), "([1()x1[2]2)");
}

TEST(MarkerStack, AnEndWithNoBeginLeavesLaterFramesWhole) { EXPECT_EQ(RecordsOf("))[)"), "))[1]1"); }

TEST(MarkerStack, ALossCancelsTheFrameAndEndsTheSlices) { EXPECT_EQ(RecordsOf("([(![)"), "([1()x1)[2]2"); }

}  // namespace
}  // namespace jankbox::events
