#include "analysis/fleet/digest.h"

#include <algorithm>
#include <map>

#include "analysis/fleet/histogram.h"
#include "base/text.h"
#include "protocol/health.h"

namespace jankbox::fleet {
namespace {

constexpr size_t kMaxGlitches = 256;  // As many as an agent puts into one window.
constexpr size_t kMaxLatencySeries = 32;
constexpr size_t kMaxNameBytes = 256;
constexpr size_t kMaxSentenceBytes = 4096;

std::string Clipped(std::string_view text, size_t limit = kMaxNameBytes) {
  return ValidUtf8(Truncated(text, limit));
}

Nanos WallTimeOf(Nanos mono, const bundle::Manifest& manifest) {
  Nanos wall = 0;
  return __builtin_add_overflow(mono, manifest.mono_to_real_offset, &wall) ? 0 : std::max<Nanos>(wall, 0);
}

analysis::GroupName GroupNameOf(const analysis::Glitch& glitch) {
  analysis::GroupName name = NameGroup(glitch.app, glitch.site, glitch.root_cause, glitch.culprit);
  for (std::string* text : {&name.app, &name.site, &name.culprit}) *text = Clipped(*text);
  return name;
}

void AddToGroup(const analysis::Glitch& glitch, std::vector<GroupDigest>& groups) {
  // A report has no length of its own. It stands for its window's worst stall.
  const analysis::Glitch& felt =
      glitch.kind == events::GlitchKind::kReport && !glitch.stalls.empty() ? glitch.stalls[0] : glitch;
  auto group = std::find_if(groups.begin(), groups.end(),
                            [&](const GroupDigest& other) { return other.key == glitch.group_key; });
  if (group == groups.end()) group = groups.insert(group, {glitch.group_key, GroupNameOf(felt)});
  group->durations.push_back(felt.duration);
}

std::vector<LatencyDigest> LatenciesOf(const analysis::Trace& trace) {
  using Series = std::pair<std::string, std::string_view>;
  std::map<Series, LatencyHistogram> histograms;
  std::map<std::pair<uint32_t, events::Operation>, LatencyHistogram*> places;
  for (const analysis::Request& request : trace.requests) {
    if (!request.issue_seen || request.in_flight || request.operation == events::Operation::kNone) continue;
    const auto [place, is_new] = places.try_emplace({request.device, request.operation});
    if (is_new && histograms.size() < kMaxLatencySeries) {
      const std::string disk = Clipped(analysis::DiskFamily(trace.devices[request.device].name));
      place->second = &histograms[{disk, NameOf(request.operation)}];
    }
    if (place->second != nullptr) place->second->Add(request.span.length());
  }
  std::vector<LatencyDigest> latencies;
  latencies.reserve(histograms.size());
  for (const auto& [series, histogram] : histograms)
    latencies.push_back({series.first, std::string(series.second), histogram.Pack()});
  return latencies;
}

}  // namespace

Digest DigestOf(const analysis::Trace& trace, const analysis::Verdict& verdict) {
  const bundle::Manifest& manifest = trace.manifest;
  const size_t kept = std::min(verdict.glitches.size(), kMaxGlitches);
  Digest digest{.id = manifest.id,
                .machine_id = manifest.machine_id,
                .build = Clipped(manifest.build),
                .model = Clipped(manifest.model),
                .thresholds = Clipped(protocol::ThresholdsText(manifest.thresholds)),
                .time = WallTimeOf(kept > 0 ? manifest.triggers[0].at : manifest.begin, manifest),
                .own_key = manifest.anonymized && !manifest.fleet_key,
                .left_out = verdict.glitches.size() - kept,
                .latencies = LatenciesOf(trace)};
  for (const auto& [name, stream] : manifest.streams) digest.events += stream.rows;
  Nanos longest = -1;
  for (size_t i = 0; i < kept; ++i) {
    const analysis::Glitch& glitch = verdict.glitches[i];
    const bundle::Trigger& trigger = manifest.triggers[i];
    AddToGroup(glitch, digest.groups);
    if (glitch.duration > longest) digest.summary = Clipped(glitch.summary, kMaxSentenceBytes);
    longest = std::max(longest, glitch.duration);
    if (glitch.kind != events::GlitchKind::kReport) continue;
    digest.reports.push_back({WallTimeOf(trigger.at, manifest), Clipped(trigger.note, kMaxSentenceBytes),
                              Clipped(glitch.app), glitch.group_key,
                              Clipped(glitch.summary, kMaxSentenceBytes)});
  }
  return digest;
}

}  // namespace jankbox::fleet
