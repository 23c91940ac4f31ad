// Ways to record one counter. Each thread makes its own tracer, and calls it with each value.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "base/units.h"
#include "bench/emitter/lttng_provider.h"
#include "buffer/layout.h"
#include "events/record_codec.h"
#include "jankbox.h"

namespace jankbox::bench {

struct SdkTracer {
  uint32_t name = jankbox_name("bench");

  void operator()(int64_t value) const { jankbox_counter(name, value); }
};

struct LttngTracer {
  void operator()(int64_t value) const { lttng_ust_tracepoint(bench, counter, 1, value); }
};

struct MarkerTracer {
  int trace_marker_raw;

  void operator()(int64_t value) const {
    const uint32_t name = 1;
    char record[sizeof name + sizeof value];
    memcpy(record, &name, sizeof name);
    memcpy(record + sizeof name, &value, sizeof value);
    if (write(trace_marker_raw, record, sizeof record) < 0) abort();
  }
};

// The SDK's own record, with one of the pool's clocks, copied into a plain array.
template <size_t Bytes, bool CycleCounter>
class PlainRing {
 public:
  void Append(uint32_t tid, int64_t value) {
    const Record record = events::Encode(events::Counter{{1, tid, 1}, value}, Now());
    Record& slot = records_[next_];
    for (size_t i = 0; i < record.size(); ++i) slot[i] = record[i];
    // Nothing reads the ring, so the compiler must be told that the stores matter.
    asm volatile("" : : "m"(slot));
    if (++next_ == records_.size()) next_ = 0;
  }

 private:
  using Record = std::array<uint64_t, events::kWordsOf<events::Counter>>;

  static uint64_t Now() {
    buffer::PoolView clock;
    clock.geometry.cycle_counter = CycleCounter;
    return clock.Now();
  }

  std::array<Record, Bytes / sizeof(Record)> records_{};
  size_t next_ = 0;
};

// The least that any tracer must do: no call, no sharing, and a ring that stays in the first-level cache.
template <bool CycleCounter>
struct FloorTracer {
  uint32_t tid = gettid();
  PlainRing<16 * kKiB, CycleCounter> ring;

  void operator()(int64_t value) { ring.Append(tid, value); }
};

struct MutexTracer {
  static inline std::mutex mutex;
  static inline PlainRing<16 * kMiB, true> ring;
  uint32_t tid = gettid();

  void operator()(int64_t value) const {
    const std::lock_guard lock(mutex);
    ring.Append(tid, value);
  }
};

}  // namespace jankbox::bench
