// Real races within one process, where ThreadSanitizer can watch them.
#include <deque>
#include <random>
#include <thread>

#include "tests/buffer/audit.h"
#include "tests/buffer/both_paths.h"
#include "tests/support/results.h"

namespace jankbox::buffer {
namespace {

using ThreadsTest = OnBothPaths;
JB_ON_BOTH_PATHS(ThreadsTest);

TEST_P(ThreadsTest, WriteThroughResizesAndFreezes) {
  const uint32_t least_blocks = 32 * sysconf(_SC_NPROCESSORS_ONLN);
  const auto pool = Must(Pool::Create({.bytes = least_blocks * kBlockBytes,
                                       .max_bytes = 2 * least_blocks * kBlockBytes,
                                       .cycle_counter = CycleCounterIsTrusted()}));
  // The owner's own mapping, since ThreadSanitizer knows memory by its address.
  const Writer writer(pool->view(), 1, GetParam());
  std::deque<Source> sources;
  std::vector<std::jthread> threads;
  for (uint32_t id = 0; id < 4; ++id) {
    threads.emplace_back([&writer, &source = sources.emplace_back(id)](const std::stop_token& stop) {
      while (!stop.stop_requested()) ASSERT_TRUE(source.WriteShort(writer) && source.WriteLong(writer));
    });
  }

  std::mt19937 random(1);
  uint64_t required = 0;
  for (int window = 0; window < 15 || required == 0 || pool->view().Head().sequence() < 20 * least_blocks;
       ++window) {
    Freezer freezer(*pool);
    CopiedWindow copied;
    for (int round = 0; round < 2; ++round) {
      ASSERT_TRUE(pool->Resize((least_blocks + random() % least_blocks) * kBlockBytes));
      std::vector<Progress> before;
      before.reserve(sources.size());
      for (const Source& source : sources) before.push_back(source.progress());
      const Findings findings = copied.Audit(before, freezer.Copy(copied.Request())->complete_since);
      ASSERT_TRUE(findings.sound()) << findings;
      required += findings.required;
    }
    pool->Reclaim([](uint16_t) { return false; });
    ASSERT_TRUE(pool->IsIntact());
    ASSERT_FALSE(HasFailure());
  }
}

}  // namespace
}  // namespace jankbox::buffer
