#include "replay/runner/replay.h"

#include "base/files.h"
#include "base/json/json.h"
#include "base/memory_file.h"
#include "base/text.h"
#include "bundle/read/reader.h"
#include "replay/checks/checked_run.h"
#include "replay/log/describe.h"
#include "replay/runner/divergence.h"
#include "replay/runner/stage.h"

namespace jankbox::replay {
namespace {

constexpr size_t kKeptStrayBytes = 1024;
// If the logged run was cut off, the program may never make another call after the last event.
constexpr Nanos kGraceAfterLastEvent = 3 * kSecond;
constexpr uint64_t kLargestLog = 4 * kGiB;

class StallWatch {
 public:
  StallWatch(const Log& log, const Progress& progress, Nanos timeout)
      : log_(log), progress_(progress), timeout_(timeout) {}

  // Returns the timeout that has passed with no event, or 0 if the replay has not stalled.
  Nanos Check(bool waiting_for_us) {
    const uint64_t events = progress_.events;
    if (events != events_ || waiting_for_us) since_ = MonoNow();
    events_ = events;
    const bool over = events >= log_.event_count() && EndsFromOutside(log_);
    const Nanos limit = over ? std::min(timeout_, kGraceAfterLastEvent) : timeout_;
    return MonoNow() - since_ > limit ? limit : 0;
  }

 private:
  const Log& log_;
  const Progress& progress_;
  Nanos timeout_;
  uint64_t events_ = 0;
  Nanos since_ = MonoNow();
};

void KeepStart(std::string& kept, std::string_view bytes) {
  kept += bytes.substr(0, kKeptStrayBytes - kept.size());
}

Result<Log> ReadLogFrom(bundle::ByteSource source) {
  std::string bytes;
  for (std::string_view piece; bytes.size() < sizeof(uint64_t) && !(piece = JB_TRY(source())).empty();)
    bytes += piece;
  // A bundle is a tar file, which starts with a file name and has its magic at this offset.
  constexpr size_t kTarMark = 257;
  if (!Log::LooksLikeOne(bytes) && bytes.size() > kTarMark && bytes.compare(kTarMark, 5, "ustar") == 0) {
    bool first = true;
    return Log::Parse(JB_TRY(bundle::ReadReplayLog([&]() -> Result<std::string_view> {
      return std::exchange(first, false) ? Result<std::string_view>(bytes) : source();
    })));
  }
  for (std::string_view piece; Log::LooksLikeOne(bytes) && !(piece = JB_TRY(source())).empty();) {
    if (bytes.size() + piece.size() > kLargestLog)
      return Fail("the log is larger than {}", FormatSize(kLargestLog));
    bytes += piece;
  }
  return Log::Parse(std::move(bytes));
}

}  // namespace

Result<ReplayOutcome> Replay(const Log& log, const ReplayOptions& options) {
  if (!log.why_not_replayable().empty())
    return Fail("the log is not replayable: {}", log.why_not_replayable());
  Stage stage = JB_TRY(SetStage(log, options));
  const Fd log_file = JB_TRY(MakeSealedMemoryFile("jankbox-replay-log", log.bytes()));
  const Fd progress_file = JB_TRY(MakeFixedMemoryFile("jankbox-replay-progress", sizeof(Progress)));
  const Mapping shared = JB_TRY(Mapping::ReadWrite(progress_file.get(), sizeof(Progress)));
  auto& progress = *reinterpret_cast<Progress*>(shared.data());
  progress.debugging = options.debug;
  const std::unique_ptr<OutputRelay> relay = JB_TRY(OutputRelay::Start(options.on_output));

  SandboxSpec& spec = stage.spec;
  spec.descriptors.insert(
      spec.descriptors.end(),
      {{log_file.get(), kLogFd}, {progress_file.get(), kProgressFd}, {relay->writing_end(), kOutputFd}});
  ReplayEnd end{.progress = progress, .limits = spec.limits, .debugged = options.debug};
  StallWatch watch(log, progress, options.stall_timeout);
  if (!options.debug) {
    spec.keep_going = [&] {
      end.stalled_for = watch.Check(relay->in_sink());
      return end.stalled_for == 0 && relay->bytes() <= spec.limits.output_bytes &&
             (!options.sandbox.keep_going || options.sandbox.keep_going());
    };
    spec.on_output = [&](int stream, std::string_view bytes) {
      KeepStart(stream == STDOUT_FILENO ? end.unlogged_output : end.complaint, bytes);
      // Stderr that bypassed the shim is passed on, since it may be what libc prints before it aborts.
      if (stream == STDERR_FILENO && options.on_output && !options.grown_log)
        options.on_output(stream, bytes);
    };
  }
  std::vector<Finding> findings;
  end.sandbox = JB_TRY(options.debug ? RunInSandbox(spec)
                                     : RunChecked(spec, options.memcheck, findings, options.stop_at_finding));
  relay->Finish();
  if (relay->bytes() > spec.limits.output_bytes) end.sandbox.end = SandboxOutcome::End::kTooMuchOutput;
  const bool seems_sound = findings.empty() && end.sandbox.end == SandboxOutcome::End::kExited &&
                           (progress.state == Progress::kRunning || progress.state == Progress::kReachedEnd);
  const Log whole = options.grown_log ? JB_TRY(options.grown_log(seems_sound)) : log;
  return ReplayOutcome{.divergence = FindDivergence(whole, end),
                       .events_repeated = std::min<uint64_t>(progress.events, whole.event_count()),
                       .output_bytes = relay->bytes(),
                       .output_sha256 = relay->Sha256Hex(),
                       .sandbox = end.sandbox,
                       .findings = std::move(findings)};
}

Result<Log> LoadLog(const std::string& path) { return bundle::ConsumeFile(path, ReadLogFrom); }

std::string OutcomeText(const Log& log, const ReplayOutcome& outcome) {
  if (!outcome.faithful()) return outcome.divergence;
  return Format("replayed {} events, from {} to {}; {} of output, SHA-256 {}", outcome.events_repeated,
                log.first_checkpoint() == 0 ? "the start" : Format("checkpoint {}", log.first_checkpoint()),
                DescribeEnding(log.ending()), FormatSize(outcome.output_bytes), outcome.output_sha256);
}

std::string OutcomeJson(const Log& log, const ReplayOutcome& outcome) {
  return JsonValue::Object({{"faithful", outcome.faithful()},
                            {"divergence", outcome.divergence},
                            {"events", log.event_count()},
                            {"events_repeated", outcome.events_repeated},
                            {"first_checkpoint", log.first_checkpoint()},
                            {"ending", DescribeEnding(log.ending())},
                            {"output_bytes", outcome.output_bytes},
                            {"output_sha256", outcome.output_sha256},
                            {"findings", FindingsJson(outcome.findings)}})
      .Line();
}

}  // namespace jankbox::replay
