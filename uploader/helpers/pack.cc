#include "uploader/helpers/pack.h"

#include <algorithm>

#include "base/memory_file.h"
#include "base/text.h"
#include "bundle/pack/writer.h"
#include "events/window.h"
#include "uploader/helpers/confine.h"
#include "uploader/helpers/helper.h"
#include "uploader/helpers/replay_attachment.h"
#include "uploader/spool/spool.h"

namespace jankbox::uploader {
namespace {

Result<events::Window> ReadWindow() {
  const Mapping encoded = JB_TRY(Mapping::ReadWholeFile(protocol::HelperFd::kWindow));
  auto window = wire::Decode<events::Window>(encoded.bytes());
  if (!window) return Fail("cannot decode the agent's window; install jankbox and jankboxd of one version");
  return std::move(*window);
}

Result<Mapping> WriteBundleToMemory(const events::Window& window, const config::Settings& settings,
                                    const bundle::ReplayAttachment& replay) {
  const Mapping key = JB_TRY(Mapping::ReadWholeFile(protocol::HelperFd::kKey));
  const Mapping blocks = JB_TRY(Mapping::ReadWholeFile(protocol::HelperFd::kBlocks));
  const Fd file = JB_TRY(MakeMemoryFile("jankbox-bundle"));
  JB_TRY(bundle::WriteBundle(window, blocks.bytes(), settings, key.bytes(), file.get(), replay));
  return Mapping::ReadWholeFile(file.get());
}

// The trace is worth more than the log, so no fault of the log's costs the bundle.
Result<Mapping> BuildBundle(const events::Window& window, const config::Settings& settings) {
  if (window.replay_log.pid == 0) return WriteBundleToMemory(window, settings, {});
  const auto log = FinishReplayLog(protocol::HelperFd::kReplayLog, window.replay_log, settings.replay);
  if (!log) return WriteBundleToMemory(window, settings, {.problem = log.error().message});
  if (auto bundle = WriteBundleToMemory(window, settings, {.log = *log});
      !bundle || bundle->size() <= settings.spool.quota / 2)
    return bundle;
  return WriteBundleToMemory(window, settings,
                             {.problem = "with the program's log it would take over half of spool.quota"});
}

NewBundle DescribeBundle(const events::Window& window, std::string_view bytes) {
  NewBundle bundle{.id = window.id, .bytes = bytes};
  std::vector<std::string> kinds;
  for (const events::Glitch& glitch : window.glitches) {
    if (glitch.kind == events::GlitchKind::kReport) bundle.is_report = true;
    const std::string kind(events::NameOf(glitch.kind));
    if (std::find(kinds.begin(), kinds.end(), kind) == kinds.end()) kinds.push_back(kind);
  }
  bundle.triggers = Join(kinds, ",");
  return bundle;
}

// The same window gives the same failure, unless memory was short.
protocol::HelperReport BuildFailureReport(const Error& error) {
  const bool may_pass = error.system_code == ENOMEM || error.system_code == ENOSPC;
  return may_pass ? FailureReport(error) : BlockedReport(error);
}

protocol::HelperReport Pack(const config::Settings& settings) {
  if (const Status confined = Confine(settings.agent.helper_user); !confined) {
    return BlockedReport(confined.error());
  }
  const auto window = ReadWindow();
  if (!window) return BuildFailureReport(window.error());
  const auto bundle = BuildBundle(*window, settings);
  if (!bundle) return BuildFailureReport(bundle.error());

  Spool spool(settings.agent.state_dir, settings.spool.quota, settings.spool.min_free.value_or(0));
  protocol::HelperReport report{.outcome = protocol::HelperReport::Outcome::kDone};
  if (const Status staged = spool.Stage(DescribeBundle(*window, bundle->bytes())); !staged) {
    report =
        staged.error().system_code == EFBIG ? BlockedReport(staged.error()) : FailureReport(staged.error());
  }
  if (const auto counts = spool.Counts()) report.spool = *counts;
  return report;
}

}  // namespace

Status RunPackHelper() { return RunAsHelper("pack", Pack); }

}  // namespace jankbox::uploader
