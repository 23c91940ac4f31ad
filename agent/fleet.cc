// The agent as one of a fleet: the health that it reports, and settings that change while it runs.
#include "agent/agent.h"
#include "base/log.h"
#include "base/random.h"
#include "base/version.h"

namespace jankbox::agent {
namespace {

protocol::Thresholds ThresholdsOf(const config::Settings::Trigger& trigger) {
  return {{"jank", trigger.jank},
          {"freeze", trigger.freeze},
          {"slow_io", trigger.slow_io},
          {"system_stall", trigger.system_stall}};
}

}  // namespace

Status Agent::Apply(const config::Settings& next) {
  if (stopping_) return Fail("the agent is stopping");
  // Frames and glitches so far belong to the thresholds that they were judged by.
  if (recording_) JB_TRY(recording_->CatchUp(false));
  const config::Settings before = std::exchange(settings_, next);
  if (Status followed = FollowSettings(before); !followed) {
    settings_ = before;
    return followed;
  }
  stalls_.set_threshold(settings_.trigger.system_stall);
  KeepPeriodCurrent();
  delivery_.FollowSettings(before.upload);
  return {};
}

Status Agent::FollowSettings(const config::Settings& before) {
  const bool should_record = device_.consent && !settings_.agent.paused;
  if (!recording_) return should_record ? StartRecording() : Status();
  if (!should_record) {
    Pause();
    return {};
  }
  JB_TRY(recording_->FollowSettings(before));
  // An app decides for itself which frames are worth a message.
  if (ThresholdsOf(before.trigger) != ThresholdsOf(settings_.trigger)) {
    for (const PeerId peer : apps_.Peers())
      socket_->Send(peer, recording_->pool().TermsFor(apps_.Identify(peer).client));
  }
  return {};
}

void Agent::Pause() {
  recording_->Finish();
  StopRecording();
  Log("paused; recording nothing");
}

void Agent::KeepPeriodCurrent() {
  protocol::UsagePeriod period{.day = WallNow() / kDay,
                               .build = device_.Build(settings_.device),
                               .model = device_.Model(settings_.device),
                               .thresholds = ThresholdsOf(settings_.trigger)};
  UsageLog& usage = state_file_.ledger().usage();
  const auto terms = [](const protocol::UsagePeriod& of) {
    return std::tie(of.day, of.build, of.model, of.thresholds);
  };
  if (!usage.open().id.empty() && terms(period) == terms(usage.open())) return;
  period.id = RandomHex(16);
  history_.CountLoss("usage_periods_dropped", usage.Begin(std::move(period)), MonoNow());
}

protocol::Health Agent::DescribeHealth() {
  protocol::AgentStatus recording;
  if (recording_) recording_->Describe(recording);
  PersistentState& ledger = state_file_.ledger();
  const protocol::SettingsStatus& remote = steering_.status();
  protocol::Health health{.version = Version(),
                          .build = device_.Build(settings_.device),
                          .model = device_.Model(settings_.device),
                          .wall = WallNow(),
                          .uptime = MonoNow() - started_at_,
                          .paused = settings_.agent.paused,
                          .kernel = recording.kernel,
                          .anonymized = settings_.privacy.anonymize,
                          .fleet_key = !settings_.privacy.key_file.empty(),
                          .pool_bytes = recording.pool_bytes,
                          .thresholds = ThresholdsOf(settings_.trigger),
                          .settings_version = remote.version,
                          .refused_version = remote.refused_version,
                          .refusal = remote.refusal,
                          .unclean_boots = ledger.runs().unclean_boots,
                          .crashes = ledger.runs().crashes,
                          .suppressed = ledger.totals().suppressed,
                          .lost = history_.total_losses(),
                          .periods = ledger.usage().ToSend()};
  if (recording.kernel_lost_events > 0) health.lost["kernel_events"] = recording.kernel_lost_events;
  if (state_file_.has_saved()) health.lineage = ledger.runs().lineage;
  return health;
}

void Agent::OnCheckin(const protocol::CheckinReply& reply) {
  state_file_.ledger().usage().Forget(reply.counted_periods);
  const bool has_news = steering_.Hear(reply);
  // Never twice in a row, so that no server can keep the device checking in.
  answering_news_ = has_news && !answering_news_;
  if (answering_news_) delivery_.CheckInSoon();
  // While the agent is paused, requests wait at the server.
  if (recording_) steering_.Capture(reply.captures);
}

void Agent::CaptureForServer(const protocol::CaptureRequest& request) {
  const Nanos now = MonoNow();
  events::Glitch glitch{.kind = events::GlitchKind::kReport, .at = now, .start = now, .end = now};
  glitch.note = "Requested from the server" + (request.note.empty() ? "" : ": " + request.note);
  const Result<std::string> id = recording_ ? recording_->Report(glitch) : Fail("recording has stopped");
  if (id) return;
  Log("cannot capture as the server asked: {}", id.error().message);
  history_.CountLoss("capture_requests_dropped", 1, now);
}

}  // namespace jankbox::agent
