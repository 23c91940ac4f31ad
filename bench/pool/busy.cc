// The "busy" trial: far more runnable threads than cores, so that writers are preempted in mid-record.
#include <atomic>
#include <latch>
#include <thread>

#include "bench/pool/survival.h"
#include "bench/pool/trials.h"

namespace jankbox::bench {

Status RunBusy(buffer::WritePath path, uint32_t thread_count) {
  constexpr int kSnapshots = 10;
  // Enough for each of 60 threads to use up a time slice.
  constexpr uint64_t kEventsPerSnapshot = 12'000'000;
  const auto pool = JB_TRY(buffer::Pool::Create({.bytes = kBTracePoolBytes,
                                                 .max_bytes = kBTracePoolBytes,
                                                 .cycle_counter = buffer::CycleCounterIsTrusted()}));
  const buffer::Writer writer(pool->view(), 1, path);
  for (uint64_t snapshot = 1; snapshot <= kSnapshots; ++snapshot) {
    const uint64_t end = snapshot * kEventsPerSnapshot;
    std::atomic<uint64_t> next_stamp = end - kEventsPerSnapshot;
    std::latch ready(thread_count);
    std::vector<std::jthread> threads;
    threads.reserve(thread_count);
    for (uint32_t thread = 0; thread < thread_count; ++thread) {
      threads.emplace_back([&, thread] {
        ready.arrive_and_wait();
        for (uint64_t stamp; (stamp = next_stamp++) < end;) WriteCounter(writer, thread, stamp, writer.Now());
      });
    }
    threads.clear();
    PrintSurvival("pool", ValuesIn(*pool), end, kBTracePoolBytes);
  }
  return {};
}

}  // namespace jankbox::bench
