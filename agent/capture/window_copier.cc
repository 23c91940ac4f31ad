#include "agent/capture/window_copier.h"

#include "agent/capture/copy_priority.h"
#include "base/files.h"
#include "base/memory_file.h"
#include "base/random.h"
#include "events/window_blocks.h"

namespace jankbox::agent {
namespace {

// When memory is short, this much of the lead-in stays, to show each thread's state as the glitch begins.
constexpr Nanos kShortestLeadIn = kSecond;

std::span<uint64_t> WordsOf(char* bytes, size_t size) {
  return {reinterpret_cast<uint64_t*>(bytes), size / sizeof(uint64_t)};
}

}  // namespace

WindowCopier::WindowCopier(PoolManager& pool, Fd blocks, std::function<void()> drain)
    : pool_(pool),
      id_(RandomHex(32)),
      freezer_(pool.pool()),
      filter_(pool.clock()),
      blocks_(std::move(blocks)),
      drain_(std::move(drain)) {}

bool WindowCopier::IsAtRisk() const { return freezer_.Turnover() > 0.25; }

bool WindowCopier::Copy(const WindowPlan& plan, Nanos until, uint64_t max_bytes) {
  constexpr size_t kBatchBytes = 64 * kKiB;
  const CopyPriority priority(pool_.pool().bytes());
  const Nanos began = MonoNow();
  // Go back far enough to include the last sweep of /proc before the window.
  const Nanos from = std::max(plan.begin() - events::kSampleInterval - kSecond, filter_.cut_before());
  std::string batch;
  const auto flush = [&] {
    batch.resize(filter_.Apply(WordsOf(batch.data(), batch.size()), [] {}) * sizeof(uint64_t));
    if (written_) written_ = WriteAll(blocks_.get(), batch);
    bytes_ += batch.size();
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
  if (copied_at_ == 0) {
    gaps_ = {{0, complete_since}};
  } else if (round->follows_gap) {
    gaps_.push_back({std::min(copied_at_, complete_since), complete_since});
  }
  complete_since_ = complete_since;
  copied_at_ = began;
  copied_until_ = until;
  return true;
}

bool WindowCopier::Shrink(const WindowPlan& plan) {
  Nanos first_start = kNever;
  std::set<uint32_t> glitching;
  for (const events::Glitch& glitch : plan.glitches()) {
    first_start = std::min(first_start, glitch.start);
    glitching.insert({glitch.pid, glitch.tid});
  }
  // People report late, so what a report means may be anywhere in its lead-in.
  const bool cuts =
      !plan.has_report() && filter_.cut_before() == 0 && first_start - kShortestLeadIn > plan.begin();
  if (cuts) filter_.CutBefore(first_start - kShortestLeadIn);
  const Result<Mapping> file = Mapping::ReadWrite(blocks_.get(), bytes_);
  if (!file || !written_) return cuts;
  const std::span<uint64_t> words = WordsOf(file->data(), file->size());
  if (!cuts && !filter_.ThinFloodingThreads(words, glitching)) return false;
  bytes_ = filter_.Apply(words, drain_) * sizeof(uint64_t);
  if (ftruncate(blocks_.get(), static_cast<off_t>(bytes_)) != 0 || lseek(blocks_.get(), 0, SEEK_END) < 0)
    written_ = FailErrno("cannot shrink a window");
  return true;
}

Result<Fd> WindowCopier::Finish(const WindowPlan& plan, events::Window& window) {
  JB_TRY(written_);
  JB_TRY(SealMemoryFile(blocks_.get()));
  window.id = id_;
  window.recording_since = pool_.ToMono(0);
  window.end = copied_until_;
  window.begin = std::min(std::max(plan.begin(), filter_.cut_before()), window.end);
  window.thinned_threads.assign(filter_.thinned_threads().begin(), filter_.thinned_threads().end());
  if (filter_.thinned_events() > 0) window.lost["thinned_events"] = filter_.thinned_events();
  if (window.begin > plan.begin()) ++window.lost["lead_in_cut_short"];
  if (window.end < plan.end()) ++window.lost["window_cut_short"];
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
