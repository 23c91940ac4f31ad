#include "uploader/helpers/replay_attachment.h"

#include <algorithm>

#include "base/memory_file.h"
#include "bundle/manifest/manifest.h"
#include "events/replay_log.h"

namespace jankbox::uploader {
namespace {

using events::ReplayEnding;

// To be asked before the copy, which then holds every record up to this ending.
ReplayEnding EndingSoFar(const events::LiveReplayLog& header) {
  return header.has_ended != 0 ? header.ending : ReplayEnding{ReplayEnding::kGlitch};
}

bool IsOfListedProgram(const events::LiveReplayLog& header, const std::vector<std::string>& listed) {
  return std::ranges::any_of(
      listed, [&](const std::string& path) { return events::ReplayChecksum(path) == header.program_hash; });
}

}  // namespace

Result<std::string> FinishReplayLog(int live_fd, const events::WindowReplayLog& wanted,
                                    const config::Settings::Replay& rules) {
  const Mapping live = JB_TRY(Mapping::ReadWholeFile(live_fd));
  if (std::string why = events::WhyNotReplayable(live.bytes()); !why.empty()) return Error{std::move(why)};
  const auto& header = *reinterpret_cast<const events::LiveReplayLog*>(live.data());

  // Checked before the copy to spare the memory, and after it since the program runs on.
  const uint64_t most = std::min(rules.max_log, bundle::kMaxReplayLogBytes);
  const Error too_large =
      Fail("the program's log is larger than the agent's replay.max_log ({})", FormatSize(most));
  const uint64_t begin = header.begin;
  if (header.ring_start + (header.commit - begin) > most && header.begin == begin) return too_large;
  std::string log = JB_TRY(events::SealReplayLog(live.bytes(), EndingSoFar(header)));
  if (log.size() > most) return too_large;
  // The agent checked the program that offered the log, which may have called exec since.
  if (!IsOfListedProgram(header, rules.ship_payloads))
    return Fail("the log is of a program that is not in replay.ship_payloads");

  // A frame's intended start may well precede the safe point that leads into it.
  if (header.begin_mono_ns > wanted.glitch_start / 2 + wanted.glitch_end / 2) {
    return Fail(
        "the program's log had moved past the glitch before it could be copied; raise replay.max_log or "
        "lower capture.after");
  }
  return log;
}

}  // namespace jankbox::uploader
