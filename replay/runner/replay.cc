#include "replay/runner/replay.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "base/crypto/digest.h"
#include "base/fd.h"
#include "base/files.h"
#include "base/json/json.h"
#include "base/memory_file.h"
#include "base/result.h"
#include "base/text.h"
#include "base/units.h"
#include "bundle/read/reader.h"
#include "replay/checks/checked_run.h"
#include "replay/log/describe.h"
#include "replay/log/shim_interface.h"
#include "replay/runner/divergence.h"
#include "replay/runner/sandbox_setup.h"
#include "replay/sandbox/launch.h"

namespace jankbox::replay {
namespace {

// Reads the output that the shim has checked against the log, in the order in which it was written.
class OutputRelay {
 public:
  // `sink` is called on the relay's own thread, and may be empty.
  static Result<std::unique_ptr<OutputRelay>> Start(OutputSink sink);
  ~OutputRelay() { Finish(); }

  int writing_end() const { return writing_end_.get(); }
  uint64_t bytes() const { return bytes_; }
  // While this is true, the program may be blocked by a slow reader of our output.
  bool in_sink() const { return in_sink_; }

  // Waits until every other holder of the writing end has closed it.
  void Finish();
  // Returns the hash of both streams together. Call it once, after Finish.
  std::string Sha256Hex();

 private:
  OutputRelay() = default;
  void Pump();

  OutputSink sink_;
  Fd reading_end_;
  Fd writing_end_;
  Sha256 digest_;
  std::atomic<uint64_t> bytes_{0};
  std::atomic<bool> in_sink_{false};
  std::thread thread_;
};

Result<std::unique_ptr<OutputRelay>> OutputRelay::Start(OutputSink sink) {
  std::array<Fd, 2> ends = JB_TRY(MakePipe());
  std::unique_ptr<OutputRelay> relay(new OutputRelay);
  relay->sink_ = std::move(sink);
  relay->reading_end_ = std::move(ends[0]);
  relay->writing_end_ = std::move(ends[1]);
  relay->thread_ = std::thread(&OutputRelay::Pump, relay.get());
  return relay;
}

void OutputRelay::Pump() {
  std::vector<char> buffer(64 * kKiB);
  std::string header;
  OutputPiece piece{};
  for (;;) {
    const ssize_t count = read(reading_end_.get(), buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return;
    for (std::string_view rest(buffer.data(), count); !rest.empty();) {
      const std::string_view part =
          rest.substr(0, piece.size > 0 ? piece.size : sizeof piece - header.size());
      rest.remove_prefix(part.size());
      if (piece.size == 0) {
        if ((header += part).size() < sizeof piece) continue;
        std::memcpy(&piece, header.data(), sizeof piece);
        header.clear();
        continue;
      }
      piece.size -= part.size();
      bytes_ += part.size();
      digest_.Add(part);
      in_sink_ = true;
      if (sink_) sink_(piece.stream == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO, part);
      in_sink_ = false;
    }
  }
}

void OutputRelay::Finish() {
  writing_end_.Reset();
  if (thread_.joinable()) thread_.join();
}

std::string OutputRelay::Sha256Hex() { return Hex(digest_.Finish()); }

constexpr size_t kKeptStrayBytes = 1024;
// If the logged run was cut off, the program may never make another call after the last event.
constexpr Nanos kGraceAfterLastEvent = 3 * kSecond;
constexpr uint64_t kMaxLogFileBytes = 4 * kGiB;

class StallDetector {
 public:
  StallDetector(const Log& log, const Progress& progress, Nanos timeout)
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
  if (!Log::HasMagic(bytes) && bytes.size() > kTarMark && bytes.compare(kTarMark, 5, "ustar") == 0) {
    bool first = true;
    return Log::Parse(JB_TRY(bundle::ReadReplayLog([&]() -> Result<std::string_view> {
      return std::exchange(first, false) ? Result<std::string_view>(bytes) : source();
    })));
  }
  for (std::string_view piece; Log::HasMagic(bytes) && !(piece = JB_TRY(source())).empty();) {
    if (bytes.size() + piece.size() > kMaxLogFileBytes)
      return Fail("the log is larger than {}", FormatSize(kMaxLogFileBytes));
    bytes += piece;
  }
  return Log::Parse(std::move(bytes));
}

}  // namespace

Result<ReplayOutcome> Replay(const Log& log, const ReplayOptions& options) {
  if (!log.why_not_replayable().empty())
    return Fail("the log is not replayable: {}", log.why_not_replayable());
  PreparedSandbox sandbox = JB_TRY(PrepareSandbox(log, options));
  const Fd log_file = JB_TRY(MakeSealedMemoryFile("jankbox-replay-log", log.bytes()));
  const Fd progress_file = JB_TRY(MakeFixedMemoryFile("jankbox-replay-progress", sizeof(Progress)));
  const Mapping shared = JB_TRY(Mapping::ReadWrite(progress_file.get(), sizeof(Progress)));
  auto& progress = *reinterpret_cast<Progress*>(shared.data());
  progress.debugging = options.debug;
  const std::unique_ptr<OutputRelay> relay = JB_TRY(OutputRelay::Start(options.on_output));

  SandboxSpec& spec = sandbox.spec;
  spec.descriptors.insert(
      spec.descriptors.end(),
      {{log_file.get(), kLogFd}, {progress_file.get(), kProgressFd}, {relay->writing_end(), kOutputFd}});
  ReplayEnd end{.progress = progress, .limits = spec.limits, .debugged = options.debug};
  StallDetector stalls(log, progress, options.stall_timeout);
  if (!options.debug) {
    spec.keep_going = [&] {
      end.stalled_for = stalls.Check(relay->in_sink());
      return end.stalled_for == 0 && relay->bytes() <= spec.limits.output_bytes &&
             (!options.sandbox.keep_going || options.sandbox.keep_going());
    };
    spec.on_output = [&](int stream, std::string_view bytes) {
      KeepStart(stream == STDOUT_FILENO ? end.unlogged_output : end.stderr_start, bytes);
      // Stderr that bypassed the shim is passed on, since it may be what libc prints before it aborts.
      if (stream == STDERR_FILENO && options.on_output && !options.final_log)
        options.on_output(stream, bytes);
    };
  }
  std::vector<Finding> findings;
  end.sandbox = JB_TRY(options.debug ? RunInSandbox(spec)
                                     : RunChecked(spec, options.memcheck, findings, options.stop_at_finding));
  relay->Finish();
  if (relay->bytes() > spec.limits.output_bytes) end.sandbox.end = SandboxOutcome::End::kTooMuchOutput;
  const bool ended_cleanly =
      findings.empty() && end.sandbox.end == SandboxOutcome::End::kExited &&
      (progress.state == Progress::kRunning || progress.state == Progress::kReachedEnd);
  const Log whole = options.final_log ? JB_TRY(options.final_log(ended_cleanly)) : log;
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
