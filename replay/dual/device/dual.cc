#include "replay/dual/device/dual.h"

#include <fcntl.h>

#include <algorithm>
#include <csignal>
#include <thread>

#include "base/log.h"
#include "replay/dual/device/admission.h"
#include "replay/dual/device/device_run.h"
#include "replay/runner/record.h"
#include "uploader/sync/device_session.h"

namespace jankbox::replay {
namespace {

using events::ReplayEnding;

// Opens any of descriptors 0 to 2 that is closed, so that none of our pipes takes its number.
void FillStandardDescriptors() {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

// SIGPIPE is blocked in the thread and not ignored, because the program would inherit an ignored signal.
template <class Work>
std::thread StartWithoutSigpipe(Work work) {
  return std::thread([work = std::move(work)]() mutable {
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &only, nullptr);
    work();
  });
}

bool IsEnrolled(const config::Settings& settings) {
  const Result<uploader::Identity> identity = uploader::IdentityFile(settings).Read();
  return identity && !identity->token.empty();
}

Result<DeviceRun::Parts> OpenParts(const config::Settings& settings, const DualOptions& options,
                                   const std::string& program) {
  ProgramOutput output = JB_TRY(ProgramOutput::Open(options.verify));
  InputRelay input = JB_TRY(InputRelay::Open(STDIN_FILENO));
  EarlyPerformer early = JB_TRY(EarlyPerformer::Open(!options.verify));
  // Verifying implies serial mode. Otherwise one thread's output could be released after another thread's
  // overflow, before the checker had stopped the program.
  LogTail log = JB_TRY(LogTail::Open(program, settings.replay.max_log, options.serial || options.verify));
  return DeviceRun::Parts{std::move(output), std::move(input), std::move(early), std::move(log)};
}

// Logs what went wrong, and returns how this process should end.
ReplayEnding Conclude(const DeviceRun::Parts& parts, const DualOptions& options, bool passed,
                      ReplayEnding ending) {
  std::vector<std::string> faults = parts.output.Faults();
  if (parts.input.error() != 0)
    faults.push_back(SystemError(parts.input.error(), "cannot read standard input").message);
  if (options.verify && !passed)
    faults.push_back(
        Format("the run is not verified; {} bytes of its output were withheld", parts.output.withheld()));
  for (const std::string& fault : faults) LogLine(fault);
  if (options.verbose) {
    Log("{} bytes shown from the server and {} from this device; {} early results reused; {} bytes of log "
        "sent",
        parts.output.shown_from(OutputMerger::Side::kServer),
        parts.output.shown_from(OutputMerger::Side::kDevice), parts.early.reused(), parts.log.bytes_read());
  }
  if (faults.empty() || ending.kind == ReplayEnding::kSignal) return ending;
  return {ReplayEnding::kExit, ending.value == 1 ? 125u : 1u};
}

}  // namespace

Result<ReplayEnding> RunDual(const config::Settings& settings, const DualOptions& options) {
  FillStandardDescriptors();
  const AdmittedProgram program = JB_TRY(AdmitProgram(settings, options.command.front()));
  const net::Trust trust = JB_TRY(net::LoadTrust(settings.upload));
  DeviceRun::Parts parts = JB_TRY(OpenParts(settings, options, program.path));

  // The program usually starts while the device is still connecting, so that a slow server delays nothing.
  // Two cases connect first: a run that cannot be verified must have no effects, and an enrolment would be
  // lost if a short run cut it off.
  std::promise<DialedLink> dialed;
  const auto dial = [settings, trust, program, verify = options.verify] {
    return DialServer(settings, trust, program.build_id, verify);
  };
  const bool dials_first = options.verify || !IsEnrolled(settings);
  DeviceRun run(parts,
                {.verify = options.verify,
                 .patience = std::max(settings.upload.timeout, 3 * MessageLink::kHeartbeatInterval),
                 .may_go_on = [&] { return CheckConsent(settings); }},
                dialed.get_future());
  if (dials_first) {
    DialedLink link = Error();
    StartWithoutSigpipe([&] { link = dial(); }).join();
    if (!link && options.verify) return link.error().In("the program was not started");
    dialed.set_value(std::move(link));
  }

  std::thread relay;
  const auto on_start = [&](pid_t pid) {
    parts.output.CloseProgramEnds();
    parts.early.SetProgram(pid);
    if (!dials_first)
      StartWithoutSigpipe([dial, promise = std::move(dialed)]() mutable {
        promise.set_value(dial());
      }).detach();
    relay = StartWithoutSigpipe([&] { run.Run(); });
  };
  sigset_t usual_signals;
  pthread_sigmask(SIG_SETMASK, nullptr, &usual_signals);
  const ReplayEnding ending = JB_TRY(RecordWatched(
      {.command = options.command, .kept_variables = options.kept_variables, .shim = options.shim},
      {.live_log = parts.log.file(),
       .standard = {parts.input.program_end(), parts.output.program_end(STDOUT_FILENO),
                    parts.output.program_end(STDERR_FILENO)},
       .variables = {{kDualVariable, PathOfOurs(parts.early.shared_file())}},
       .on_start = on_start}));
  run.NoteEnding(ending);
  pthread_sigmask(SIG_SETMASK, &usual_signals, nullptr);  // So that Ctrl-C ends a wait for the server.
  relay.join();
  parts.input.GiveBackUnread();
  return Conclude(parts, options, run.has_passed(), ending);
}

}  // namespace jankbox::replay
