#include "agent/capture/capture_scheduler.h"

#include <malloc.h>

#include "base/log.h"
#include "base/memory_file.h"
#include "base/random.h"

namespace jankbox::agent {
namespace {

using events::GlitchKind;

constexpr size_t kMaxGlitchesInWindow = 256;
// How often an open window checks whether writers are about to lap it.
constexpr Nanos kRiskCheckInterval = 20 * kMillisecond;
// How long past its end a window waits for samples that are still being read.
constexpr Nanos kSamplePatience = 500 * kMillisecond;

std::string Explain(std::string_view reason) {
  if (reason == "report_cap")
    return "this device has made its reports for the day; raise capture.max_reports_per_day";
  return "frozen windows that wait for the spool fill capture.max_memory; see jankbox status, and try again "
         "later";
}

}  // namespace

uint64_t CaptureScheduler::Room(bool for_report) {
  const uint64_t held = parts_.delivery.held_bytes() + (open_ ? open_->bytes() : 0);
  // What is held may have come from a larger pool, and must not lose its room when that shrinks.
  largest_pool_ = std::max(held == 0 ? 0 : largest_pool_, parts_.pool.pool().bytes());
  const uint64_t pool = largest_pool_;
  const uint64_t all = parts_.limits.max_memory != 0 ? parts_.limits.max_memory : 3 * pool;
  // One pool's worth is kept for a person's report, where there is more than one.
  const uint64_t limit = for_report ? all : std::max(all - std::min(all, pool), std::min(all, pool));
  return limit - std::min(limit, held);
}

bool CaptureScheduler::AddToOpen(const events::Glitch& glitch) {
  WindowPlan plan = open_->plan();
  if (glitch.kind == GlitchKind::kReport) {
    plan.AddReport(glitch, parts_.pool.CompleteSince(), MonoNow());
  } else {
    plan.AddGlitch(glitch);
  }
  return open_->Secure(plan, Room(plan.has_report()));
}

std::string_view CaptureScheduler::Admit(const events::Glitch& glitch) {
  const bool is_report = glitch.kind == GlitchKind::kReport;
  // Sharing an open window costs no further bundle, but a report always counts against its own cap.
  const auto objection = [&] { return parts_.ledger.Objection(is_report, parts_.limits, BootNow()); };
  if (is_report && !objection().empty()) return objection();
  if (open_ && !is_report && open_->plan().size() >= kMaxGlitchesInWindow) return "window_full";
  if (open_ && !AddToOpen(glitch)) Close(false);

  const bool shares = open_.has_value();
  if (!shares) {
    if (!objection().empty()) return objection();
    auto blocks = MakeMemoryFile("jankbox-window");
    if (blocks) open_.emplace(parts_.pool, parts_.limits, std::move(*blocks));
    if (!blocks || !AddToOpen(glitch)) {
      open_.reset();
      return "capture_memory";
    }
    opened_under_ = parts_.thresholds;
    Log("{}{}{}: capturing bundle {}", events::NameOf(glitch.kind), glitch.app.empty() ? "" : " in ",
        glitch.app, open_->id());
  }
  if (is_report || !shares) parts_.ledger.CountCapture(is_report, BootNow(), !shares);

  if (const Nanos now = MonoNow(); !shares || now - sampled_at_ > kSecond) {
    sampled_at_ = now;
    parts_.system.SampleEverything();
  }
  if (glitch.kind == GlitchKind::kFreeze && glitch.ongoing) parts_.system.SampleFrozenApp(glitch.pid);
  return "";
}

void CaptureScheduler::Suppress(const events::Glitch& glitch, std::string_view reason) {
  parts_.ledger.CountSuppressed(reason, glitch.app);
  if (glitch.kind != GlitchKind::kReport) parts_.ledger.usage().CountSuppressed(glitch.app);
  ++parts_.history.At(MonoNow()).suppressed;
}

void CaptureScheduler::Hear(const GlitchUpdate& news) {
  if (!news.is_new) {
    if (open_) open_->Revise(news.glitch);
    if (news.glitch.ongoing) return;
    std::erase_if(deferred_, [&](const events::Glitch& glitch) { return IsSameGlitch(glitch, news.glitch); });
  } else if (!open_ && 100 * RandomFraction() >= parts_.limits.sampling) {
    Suppress(news.glitch, "sampling");
  } else if (const std::string_view reason = Admit(news.glitch); !reason.empty()) {
    Suppress(news.glitch, reason);
    if (news.glitch.ongoing && deferred_.size() < kMaxGlitchesInWindow) deferred_.push_back(news.glitch);
  }
}

void CaptureScheduler::AdmitDeferred(Nanos now) {
  if (deferred_.empty() || !parts_.ledger.Objection(false, parts_.limits, BootNow()).empty()) return;
  std::erase_if(deferred_, [&](events::Glitch glitch) {
    glitch.at = glitch.end = now;
    return Admit(glitch).empty();
  });
}

Result<std::string> CaptureScheduler::Report(const events::Glitch& report) {
  const std::string_view reason = Admit(report);
  if (reason.empty()) return open_->id();
  Suppress(report, reason);
  return Error{Explain(reason)};
}

Nanos CaptureScheduler::NextStep(Nanos now) const {
  if (!open_) return kNever;
  return is_due(now) ? now + kRiskCheckInterval : std::min(open_->plan().end(), now + kRiskCheckInterval);
}

void CaptureScheduler::Step(Nanos now) {
  if (!open_) return;
  const bool awaits_samples = parts_.system.is_sampling() && now < open_->plan().end() + kSamplePatience;
  // Under fast writers, waiting on for samples would fill the room with blocks from after the window.
  if (is_due(now) && (!awaits_samples || open_->IsAtRisk())) {
    Close(true);
  } else if (open_->IsAtRisk() && !open_->Secure(open_->plan(), Room(open_->plan().has_report()))) {
    Close(false);
  }
}

void CaptureScheduler::Close(bool may_secure_more) {
  if (!open_) return;
  const Nanos planned_end = open_->plan().end();
  const Nanos end = std::min(planned_end, MonoNow());
  if (may_secure_more) {
    parts_.system.RecordPendingIo(end);
    open_->Secure(open_->plan(), Room(open_->plan().has_report()));
  }
  parts_.pool.Calibrate();

  FrozenWindow frozen{.id = open_->id(),
                      .is_report = open_->plan().has_report(),
                      .bytes = open_->bytes(),
                      .thresholds = opened_under_};
  const Status made = [&]() -> Status {
    events::Window window;
    frozen.blocks = JB_TRY(open_->Finish(end, window));
    window.lost = parts_.history.LossesSince(window.begin);
    if (window.end < planned_end) ++window.lost["window_cut_short"];
    window.summaries = parts_.history.SummariesUntil(window.end);
    window.totals = parts_.ledger.totals();
    window.clock_pairs = parts_.pool.clock().pairs();
    window.mono_to_real_offset = WallNow() - MonoNow();
    window.mono_to_boot_offset = BootNow() - MonoNow();
    parts_.system.Describe(window);
    parts_.describe(window);
    frozen.replay_log = parts_.replay_logs.ChooseFor(window);
    const std::string description = wire::Encode(window);
    frozen.bytes += description.size();
    frozen.description = JB_TRY(MakeSealedMemoryFile("jankbox-window", description));
    return {};
  }();
  open_.reset();
  if (made) {
    parts_.delivery.Enqueue(std::move(frozen));
  } else {
    parts_.delivery.GiveUp(frozen.id, made.error().message);
  }
  malloc_trim(0);
}

}  // namespace jankbox::agent
