#include "replay/dual/device/dual.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>

#include "base/byte_link.h"
#include "base/json/json.h"
#include "base/log.h"
#include "base/result.h"
#include "base/text.h"
#include "config/settings.h"
#include "config/state_dir.h"
#include "net/trust.h"
#include "protocol/dual_messages.h"
#include "replay/dual/device/device_run.h"
#include "replay/runner/executable.h"
#include "replay/runner/record.h"
#include "uploader/folder.h"
#include "uploader/sync/device_session.h"

namespace jankbox::replay {
namespace {

struct CheckedProgram {
  std::string path;  // With links resolved.
  std::string build_id;
};

// A dual run sends all that the program reads, so it needs the consent of the device's owner.
Status CheckConsent(const config::Settings& settings) {
  const config::Consent consent = JB_TRY(config::ReadConsent(settings.agent.state_dir));
  if (consent == config::Consent::kRevoked)
    return Fail("consent is revoked, so nothing is sent to the server");
  if (consent == config::Consent::kUnanswered && !settings.privacy.consent)
    return Fail("a dual run sends the program's inputs to the server; allow that with jankbox consent give");
  return {};
}

// Fails unless the inputs of `command` may be sent to the server, and the server can replay it.
Result<CheckedProgram> CheckProgram(const config::Settings& settings, const std::string& command) {
  if (settings.upload.url.empty())
    return Fail("upload.url is not set; give the server's device.conf to --config");
  JB_TRY(CheckConsent(settings));
  const std::string found = JB_TRY(FindCommand(command));
  char real[PATH_MAX];
  if (realpath(found.c_str(), real) == nullptr) return FailErrno("cannot run {}", Quoted(found));
  const std::string path = real;
  if (std::ranges::count(settings.replay.ship_payloads, path) == 0) {
    return Fail(
        "a dual run sends all that {} reads to the server; to allow that, list it in replay.ship_payloads",
        Printable(path));
  }
  const Result<Executable> executable = ReadExecutable(path);
  if (!executable) return Fail("{}; for a script, name its interpreter", executable.error().message);
  if (!executable->dynamic || executable->machine.empty())
    return Fail("{} cannot load the shim; use a dynamically linked build for x86-64 or arm64",
                Printable(path));
  if (executable->build_id.empty())
    return Fail("{} has no build id; link it with -Wl,--build-id", Printable(path));
  return CheckedProgram{path, executable->build_id};
}

// Asks the server for a dual run, with the credentials and trust settings of uploads. Nothing of the run is
// sent yet: the server learns only the build id.
ConnectResult ConnectToServer(const config::Settings& settings, const net::Trust& trust,
                              const std::string& build_id, bool verify) {
  JB_TRY(uploader::MakeUploaderFolder(settings));
  uploader::DeviceSession session(settings, trust);
  const net::HttpRequest request{.method = "GET",
                                 .url = session.Url(Format("dual/{}{}", build_id, verify ? "?verify=1" : "")),
                                 .upgrade = protocol::kDualProtocol};
  const net::HttpReply reply = JB_TRY(session.Send(request));
  if (reply.link) return reply.link;
  if (const auto reason = JsonStringMember(reply.body, "error"))
    return Fail("the server refused: {}", Printable(Truncated(*reason, 300)));
  return net::UnexpectedReply(request, reply);
}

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
  const Result<uploader::SavedIdentities> saved = uploader::IdentityFiles(settings).Read();
  return saved && !saved->here.token.empty();
}

Result<DeviceRun::Parts> OpenParts(const config::Settings& settings, const DualOptions& options,
                                   const std::string& program) {
  ProgramOutput output = JB_TRY(ProgramOutput::Open(options.verify));
  InputRelay input = JB_TRY(InputRelay::Open(STDIN_FILENO));
  EarlyCallRunner early = JB_TRY(EarlyCallRunner::Open(!options.verify));
  // Verifying implies serial mode. Otherwise one thread's output could be released after another thread's
  // overflow, before the checker had stopped the program.
  LogTail log = JB_TRY(LogTail::Open(program, settings.replay.max_log, options.serial || options.verify));
  return DeviceRun::Parts{std::move(output), std::move(input), std::move(early), std::move(log)};
}

// Logs what went wrong, and returns how this process should end.
ReplayEnding ReportResult(const DeviceRun::Parts& parts, const DualOptions& options, bool passed,
                          ReplayEnding ending) {
  std::vector<std::string> errors = parts.output.Errors();
  if (parts.input.error() != 0)
    errors.push_back(SystemError(parts.input.error(), "cannot read standard input").message);
  if (options.verify && !passed)
    errors.push_back(
        Format("the run is not verified; {} bytes of its output were withheld", parts.output.withheld()));
  for (const std::string& fault : errors) LogLine(fault);
  if (options.verbose) {
    Log("{} bytes shown from the server and {} from this device; {} early results reused; {} bytes of log "
        "sent",
        parts.output.shown_from(OutputMerger::Side::kServer),
        parts.output.shown_from(OutputMerger::Side::kDevice), parts.early.reused(), parts.log.bytes_read());
  }
  if (errors.empty() || ending.kind == ReplayEnding::kSignal) return ending;
  return {ReplayEnding::kExit, ending.value == 1 ? 125u : 1u};
}

}  // namespace

Result<ReplayEnding> RunDual(const config::Settings& settings, const DualOptions& options) {
  FillStandardDescriptors();
  const CheckedProgram program = JB_TRY(CheckProgram(settings, options.command.front()));
  const net::Trust trust = JB_TRY(net::LoadTrust(settings.upload));
  DeviceRun::Parts parts = JB_TRY(OpenParts(settings, options, program.path));

  // The program usually starts while the device is still connecting, so that a slow server delays nothing.
  // Two cases connect first: a run that cannot be verified must have no effects, and an enrolment would be
  // lost if a short run cut it off.
  std::promise<ConnectResult> connected;
  const auto connect_to_server = [settings, trust, program, verify = options.verify] {
    return ConnectToServer(settings, trust, program.build_id, verify);
  };
  const bool connects_first = options.verify || !IsEnrolled(settings);
  DeviceRun run(parts,
                {.verify = options.verify,
                 .idle_timeout = std::max(settings.upload.timeout, 3 * MessageLink::kHeartbeatInterval),
                 .check_consent = [&] { return CheckConsent(settings); }},
                connected.get_future());
  if (connects_first) {
    ConnectResult link = Error();
    StartWithoutSigpipe([&] { link = connect_to_server(); }).join();
    if (!link && options.verify) return link.error().In("the program was not started");
    connected.set_value(std::move(link));
  }

  std::thread relay;
  const auto on_start = [&](pid_t pid) {
    parts.output.CloseProgramEnds();
    parts.early.SetProgram(pid);
    if (!connects_first)
      StartWithoutSigpipe([connect_to_server, promise = std::move(connected)]() mutable {
        promise.set_value(connect_to_server());
      }).detach();
    relay = StartWithoutSigpipe([&] { run.Run(); });
  };
  sigset_t usual_signals;
  pthread_sigmask(SIG_SETMASK, nullptr, &usual_signals);
  const ReplayEnding ending = JB_TRY(
      RecordLive({.command = options.command, .kept_variables = options.kept_variables, .shim = options.shim},
                 {.live_log = parts.log.file(),
                  .standard = {parts.input.program_end(), parts.output.program_end(STDOUT_FILENO),
                               parts.output.program_end(STDERR_FILENO)},
                  .variables = {{kDualVariable, ProcFdPath(parts.early.shared_file())}},
                  .on_start = on_start}));
  run.SetEnding(ending);
  pthread_sigmask(SIG_SETMASK, &usual_signals, nullptr);  // So that Ctrl-C ends a wait for the server.
  relay.join();
  parts.input.RewindUnread();
  return ReportResult(parts, options, run.has_passed(), ending);
}

}  // namespace jankbox::replay
