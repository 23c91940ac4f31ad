// The "freeze" trial. Each record says when its thread's previous one was stamped, so a missing record can
// still be dated, and checked against complete_since.
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <thread>

#include "agent/capture/copy_priority.h"
#include "bench/pool/survival.h"
#include "bench/pool/trials.h"
#include "buffer/freezer.h"

namespace jankbox::bench {
namespace {

constexpr uint64_t kFrozenPoolBytes = 16 * kMiB;
constexpr int kFreezes = 20;

struct alignas(128) Progress {
  std::atomic<uint64_t> written = 0;
  std::atomic<uint64_t> last_stamp = 0;
};

struct ChainLink {
  uint64_t serial;
  uint64_t previous_stamp;
};

void WriteChain(const std::stop_token& stop, const buffer::Writer& writer, uint32_t thread,
                Progress& progress) {
  for (uint64_t serial = 0, previous = 0; !stop.stop_requested(); ++serial) {
    const uint64_t now = writer.Now();
    // A longer pause is dated too late, which can only count more as missing.
    WriteCounter(writer, thread, serial << 32 | std::min<uint64_t>(now - previous, UINT32_MAX), now);
    progress.written.store(serial + 1, std::memory_order_release);
    progress.last_stamp.store(previous = now, std::memory_order_release);
  }
}

// `chain` ends with the first record that the freeze need not hold.
uint64_t CountMissing(std::vector<ChainLink>& chain, uint64_t complete_since) {
  std::sort(chain.begin(), chain.end(), [](const auto& a, const auto& b) { return a.serial < b.serial; });
  uint64_t missing = 0, expected = 0;
  for (const ChainLink& link : chain) {
    if (link.serial > expected && link.previous_stamp >= complete_since) missing += link.serial - expected;
    expected = link.serial + 1;
  }
  return missing;
}

struct Frozen {
  uint64_t began = 0;
  uint64_t complete_since = 0;
  std::vector<std::vector<ChainLink>> chains;  // By thread.
};

Frozen Freeze(buffer::Pool& pool, std::span<const Progress> progress, std::vector<uint64_t>& copy) {
  const agent::CopyPriority priority(pool.bytes());
  Frozen frozen{.began = pool.view().NowInOrder()};
  for (const Progress& thread : progress) {
    const uint64_t last_stamp = thread.last_stamp.load();
    frozen.chains.push_back({{thread.written.load(), last_stamp}});
  }
  copy.clear();
  const auto keep = [&](uint64_t, uint64_t, std::span<const uint64_t> words) {
    copy.insert(copy.end(), words.begin(), words.end());
  };
  frozen.complete_since = buffer::Freezer(pool).Copy({.keep = keep})->complete_since;
  return frozen;
}

void FreezeOnce(buffer::Pool& pool, std::span<const Progress> progress, std::vector<uint64_t>& copy) {
  auto [began, complete_since, chains] = Freeze(pool, progress, copy);
  uint64_t kept = 0, missing = 0;
  for (size_t at = 0; at < copy.size(); at += events::kWordsOf<events::Counter>) {
    const auto record = events::Decode<events::Counter>(&copy[at]);
    const auto value = static_cast<uint64_t>(record.value);
    const uint64_t stamp = events::StampOf(copy[at], began);
    std::vector<ChainLink>& chain = chains.at(record.origin.tid);
    if (value >> 32 >= chain.front().serial) continue;
    chain.push_back({value >> 32, stamp - (value & UINT32_MAX)});
    if (stamp >= complete_since && stamp <= began) ++kept;
  }
  for (std::vector<ChainLink>& chain : chains) missing += CountMissing(chain, complete_since);
  fputs(Format("freeze {} {}\n", static_cast<double>(kept * kRecordBytes) / pool.bytes(), missing).c_str(),
        stdout);
}

}  // namespace

Status RunFreezes(buffer::WritePath path, uint32_t thread_count) {
  const auto pool = JB_TRY(buffer::Pool::Create({.bytes = kFrozenPoolBytes,
                                                 .max_bytes = kFrozenPoolBytes,
                                                 .cycle_counter = buffer::CycleCounterIsTrusted()}));
  std::vector<Progress> progress(thread_count);
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (uint32_t thread = 0; thread < thread_count; ++thread) {
    threads.emplace_back(WriteChain, buffer::Writer(pool->view(), 1, path), thread,
                         std::ref(progress[thread]));
  }
  // Raise the priority of this thread alone, as the agent does where it is allowed to.
  setpriority(PRIO_PROCESS, 0, -10);
  std::vector<uint64_t> copy(kFrozenPoolBytes / sizeof(uint64_t));
  for (int freeze = 0; freeze < kFreezes; ++freeze) {
    const uint64_t lapped = pool->view().Head().sequence() + 2 * uint64_t{pool->ring().size()};
    while (pool->view().Head().sequence() < lapped) usleep(10'000);
    FreezeOnce(*pool, progress, copy);
  }
  return {};
}

}  // namespace jankbox::bench
