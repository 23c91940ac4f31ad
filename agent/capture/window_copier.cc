#include "agent/capture/window_copier.h"

#include "agent/capture/copy_priority.h"
#include "base/files.h"
#include "base/memory_file.h"
#include "base/random.h"
#include "events/window_blocks.h"

namespace jankbox::agent {

WindowCopier::WindowCopier(PoolManager& pool, Fd blocks)
    : pool_(pool), id_(RandomHex(32)), freezer_(pool.pool()), blocks_(std::move(blocks)) {}

bool WindowCopier::IsAtRisk() const { return freezer_.Turnover() > 0.25; }

bool WindowCopier::Copy(const WindowPlan& plan, uint64_t max_bytes) {
  constexpr size_t kBatchBytes = 64 * kKiB;
  const CopyPriority priority(pool_.pool().bytes());
  const Nanos began = MonoNow();
  // Go back far enough to include the last sweep of /proc before the window.
  const Nanos from = plan.begin() - events::kSampleInterval - kSecond;
  std::string batch;
  const auto flush = [&] {
    if (written_) written_ = WriteAll(blocks_.get(), batch);
    batch.clear();
  };
  const auto round =
      freezer_.Copy({.is_too_old = [&](uint64_t ticks) { return pool_.ToMono(ticks) < from; },
                     .room_bytes = max_bytes,
                     .keep =
                         [&](uint64_t sequence, uint64_t opened, std::span<const uint64_t> words) {
                           events::AppendBlock(batch, sequence, opened, words);
                           if (batch.size() >= kBatchBytes) flush();
                         }});
  if (!round) return false;
  flush();

  const Nanos complete_since = pool_.ToMono(round->complete_since);
  if (copied_until_ == 0) {
    gaps_ = {{0, complete_since}};
  } else if (round->follows_gap) {
    gaps_.push_back({std::min(copied_until_, complete_since), complete_since});
  }
  complete_since_ = complete_since;
  copied_until_ = began;
  bytes_ += round->bytes;
  return true;
}

Result<Fd> WindowCopier::Finish(const WindowPlan& plan, Nanos end, events::Window& window) {
  JB_TRY(written_);
  JB_TRY(SealMemoryFile(blocks_.get()));
  window.id = id_;
  window.recording_since = pool_.ToMono(0);
  window.begin = plan.begin();
  window.end = std::min(end, copied_until_);
  window.glitches = plan.GlitchesUntil(window.end);
  window.complete_since = std::clamp(complete_since_, window.begin, window.end);
  for (const events::Interval& gap : gaps_) {
    const events::Interval inside{std::max(gap.begin, window.begin),
                                  std::min(gap.end, window.complete_since)};
    if (inside.begin < inside.end) window.gaps.push_back(inside);
  }
  return std::move(blocks_);
}

}  // namespace jankbox::agent
