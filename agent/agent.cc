// The agent's life: starting, the loop, consent and stopping. requests.cc answers the socket, and
// fleet.cc follows the settings.
#include "agent/agent.h"

#include <malloc.h>
#include <sys/signalfd.h>

#include <csignal>

#include "agent/runtime/residency.h"
#include "base/files.h"
#include "base/log.h"

namespace jankbox::agent {
namespace {

// How long a stop waits for each of staging and the ledger, on a disk that may be stalled.
constexpr Nanos kStopPatience = 3 * kSecond;
// Giving back the top-level trace buffer runs several of Android's programs.
constexpr Nanos kGiveBackPatience = kMinute;
// How long the first check-in waits for this run to be in the ledger on disk.
constexpr Nanos kFirstSavePatience = kSecond;

// Sends log lines through a worker while it lives, since stderr may be a full pipe or a stalled file.
class BackgroundLog {
 public:
  explicit BackgroundLog(Worker& worker) : worker_(worker) {
    SetLogSink([this](std::string line) {
      if (dropped_ > 0)
        line = Format("jankboxd: {} lines were dropped while the log was blocked\n{}", dropped_, line);
      dropped_ = worker_.Post([line] { (void)WriteAll(STDERR_FILENO, line); }) ? 0 : dropped_ + 1;
    });
  }
  ~BackgroundLog() {
    worker_.AwaitIdle(kSecond);
    SetLogSink(nullptr);
  }

 private:
  Worker& worker_;
  uint64_t dropped_ = 0;  // Only the main thread logs.
};

}  // namespace

Status RunAgent(const config::Settings& settings, const config::Sources& sources) {
  ServiceManager manager = ServiceManager::TakeFromEnvironment();
  BecomeResident();
  const Fd signals = JB_TRY(TakeSignals());
  std::string helper_program = JB_TRY(FindHelperProgram());
  DeviceState device = JB_TRY(DeviceState::Open(settings));
  const std::unique_ptr<EventLoop> loop = JB_TRY(EventLoop::Create());
  Workers workers(loop->mailbox());
  RaisePriority();
  const BackgroundLog log(workers.log);
  return Agent(settings, sources, std::move(device), std::move(helper_program), *loop, workers)
      .Run(signals.get(), manager);
}

Agent::Agent(const config::Settings& settings, const config::Sources& sources, DeviceState device,
             std::string helper_program, EventLoop& loop, Workers& workers)
    : settings_(settings),
      device_(std::move(device)),
      loop_(loop),
      workers_(workers),
      stalls_(settings.trigger.system_stall, suspends_),
      state_file_(settings.agent.state_dir, device_.boot_id, workers.state_files),
      apps_(settings_.trigger, suspends_, history_, state_file_.ledger()),
      delivery_({settings_, device_.key, std::move(helper_program), loop, workers.spawner, history_,
                 [this](const std::string& id, const Status& staged) { OnSettled(id, staged); },
                 [this] { return DescribeHealth(); }}),
      steering_({settings, sources, workers.state_files,
                 [this](const config::Settings& next) { return Apply(next); },
                 [this](const protocol::CaptureRequest& request) { CaptureForServer(request); }}) {}

Status Agent::Run(int signal_fd, ServiceManager& manager) {
  const EventLoop::Watch signals = loop_.OnReadable(signal_fd, [&] {
    signalfd_siginfo signal{};
    while (read(signal_fd, &signal, sizeof signal) == sizeof signal) OnSignal(signal.ssi_signo);
  });
  JB_TRY(Start());
  Result<Nanos> due = MonoNow();
  while (due && !stopping_) due = Turn(std::min(*due, manager.Step(MonoNow(), ready_)));
  manager.Stopping();
  ShutDown();
  return due ? Status() : due.error();
}

void Agent::OnSignal(uint32_t number) {
  stopping_ |= number == SIGINT || number == SIGTERM;
  if (number == SIGHUP && !stopping_) steering_.Reload([this] { delivery_.CheckInSoon(); });
}

Status Agent::Start() {
  socket_ = JB_TRY(ControlSocket::Open(settings_.agent, loop_, *this));
  if (const uint32_t lost = state_file_.ledger().unstaged(); lost > 0) {
    Log("the last agent ended before it had staged {} of its windows", lost);
    history_.CountLoss("windows_not_staged", lost, MonoNow());
  }
  if (!device_.consent) state_file_.ledger().usage() = {};
  // The server may have heard higher totals than were saved, and would ignore counts up to those.
  history_.CountLoss("usage_periods_dropped", state_file_.ledger().usage().Begin({}), MonoNow());
  GiveBackLeftovers(settings_, device_, workers_.state_files);
  JB_TRY(steering_.Start());
  if (device_.consent) delivery_.StartUploading(MonoNow() + kFirstSavePatience);
  ready_ = !recording_;
  if (!recording_) LogLine(NotRecording().message);
  state_file_.ledger().set_unstaged(0);
  state_file_.Save(MonoNow(), [this] { delivery_.CheckInSoon(); });
  return {};
}

Result<Nanos> Agent::Turn(Nanos due) {
  const Nanos asked_to_sleep = std::max<Nanos>(0, due - MonoNow());
  loop_.Wait(due);
  const Nanos before = MonoNow();
  const Nanos boot = BootNow();
  const Nanos woke = MonoNow();
  suspends_.Observe(before, boot, woke);
  stalls_.Woke(woke, asked_to_sleep, ReadClock(CLOCK_THREAD_CPUTIME_ID), news_);
  if (!recording_) news_.clear();
  loop_.Dispatch();

  const Nanos now = MonoNow();
  const Nanos recording_due = recording_ ? JB_TRY(recording_->Step(now)) : kNever;
  const Nanos delivery_due = delivery_.Step(now);
  state_file_.ledger().set_unstaged(delivery_.window_count() +
                                    (recording_ && recording_->is_capturing() ? 1 : 0));
  if (WallNow() / kDay != state_file_.ledger().usage().open().day) KeepPeriodCurrent();
  state_file_.SaveIfDue(now);
  ready_ |= !recording_ || recording_->ready();
  // Consent has changed once recording is under way, or once no helper is left to stage or send anything.
  if (device_.consent ? !recording_ || recording_->ready() : !delivery_.has_helpers()) {
    for (const PeerId peer : std::exchange(awaiting_consent_change_, {}))
      socket_->Send(peer, protocol::Done{});
  }
  if (const auto reply = delivery_.TakeCheckin()) {
    OnCheckin(*reply);
    return now;
  }
  return std::max(now, std::min(recording_due, delivery_due));
}

Status Agent::StartRecording() {
  recording_ =
      JB_TRY(Recording::Start({settings_, device_, loop_, workers_, suspends_, history_, state_file_.ledger(),
                               apps_, delivery_, news_, [this] { DisconnectApps(); }}));
  Log("recording into a pool of {}; apps connect at {}", FormatSize(recording_->pool().pool().bytes()),
      settings_.agent.socket);
  for (const PeerId peer : apps_.Peers()) WelcomeApp(peer);
  stalls_.ExcuseThisTurn();
  return {};
}

void Agent::StopRecording() {
  DisconnectApps();
  apps_.ForgetDeparted();
  recording_.reset();
  news_.clear();
  malloc_trim(0);
  stalls_.ExcuseThisTurn();
}

Status Agent::GiveConsent() {
  if (!settings_.agent.paused) JB_TRY(StartRecording());
  device_.consent = true;
  delivery_.StartUploading(0);
  return {};
}

void Agent::RevokeConsent() {
  device_.consent = false;
  delivery_.Abort();
  StopRecording();
  history_ = {};
  state_file_.ledger().usage() = {};
  KeepPeriodCurrent();
  state_file_.Save(MonoNow());
  while (!awaiting_bundle_.empty())
    OnSettled(std::string(awaiting_bundle_.begin()->first), Fail("consent was revoked"));
  Log("consent is revoked; recording nothing");
}

void Agent::WelcomeApp(PeerId peer) {
  PoolManager& pool = recording_->pool();
  // An app that has gone already is not dropped here: its last messages are still to be read.
  socket_->Send(peer, pool.TermsFor(apps_.Attach(peer, pool)), pool.pool().fd());
}

void Agent::DisconnectApps() {
  for (const PeerId peer : apps_.Peers()) socket_->Drop(peer);
}

void Agent::OnSettled(const std::string& bundle_id, const Status& staged) {
  const auto [first, end] = awaiting_bundle_.equal_range(bundle_id);
  for (auto waiter = first; waiter != end; ++waiter) {
    socket_->Send(waiter->second, staged ? protocol::FromAgent(protocol::ReportProgress{bundle_id, true})
                                         : protocol::Refusal{staged.error().message});
  }
  awaiting_bundle_.erase(first, end);
}

void Agent::ShutDown() {
  if (recording_) recording_->Finish();
  recording_.reset();
  delivery_.StopUploading();
  const Nanos deadline = MonoNow() + kStopPatience;
  for (Nanos now; (now = MonoNow()) < deadline;) {
    const Nanos due = delivery_.Step(now);
    if (delivery_.window_count() == 0 && !delivery_.has_helpers()) break;
    loop_.Wait(std::min(due, deadline));
    loop_.Dispatch();
  }
  state_file_.ledger().set_unstaged(delivery_.window_count());
  if (delivery_.window_count() > 0)
    Log("stopping before every frozen window is staged; the spool's disk is slow or full");
  state_file_.ledger().EndRun();
  state_file_.Save(MonoNow());
  workers_.state_files.AwaitIdle(settings_.atrace.enabled ? kGiveBackPatience : kStopPatience);
}

}  // namespace jankbox::agent
