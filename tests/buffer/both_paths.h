#pragma once

#include <gtest/gtest.h>

#include "buffer/writer.h"

namespace jankbox::buffer {

class OnBothPaths : public testing::TestWithParam<WritePath> {
 protected:
  void SetUp() override {
    const bool has_rseq = rseq::kCanCommit && static_cast<int32_t>(rseq::CurrentCpu(rseq::AreaOffset())) >= 0;
    if (!IsAtomic() && !has_rseq) GTEST_SKIP() << "this machine has no rseq path";
  }
  static bool IsAtomic() { return GetParam() == WritePath::kAtomic; }
};

inline void PrintTo(WritePath path, std::ostream* out) {
  *out << (path == WritePath::kAtomic ? "atomic" : "rseq");
}

// Test names end in /rseq and /atomic. ThreadSanitizer runs the latter: it cannot see into an rseq.
#define JB_ON_BOTH_PATHS(Suite)                                                            \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(WritePath::kBest, WritePath::kAtomic), \
                           testing::PrintToStringParamName())

}  // namespace jankbox::buffer
