#include "analysis/diagnosis/libc_calls.h"

#include <optional>

#include "base/text.h"

namespace jankbox::analysis {
namespace {

constexpr size_t kLongestCallName = 48;

struct CallTime {
  TextId operation = 0;
  Nanos time = 0;
  size_t calls = 0;
  Span longest;
};

std::optional<CallTime> MainCallDuring(Inquiry& inquiry, uint32_t tid, Span span) {
  const auto calls = ItemsDuring(ItemsWith(inquiry.trace.calls, &Call::tid, tid), span);
  if (calls.empty() || !inquiry.Afford(calls.size())) return std::nullopt;
  std::map<TextId, CallTime> times;
  CallTime most;
  for (const Call& call : calls) {
    const Span part = call.span.Within(span);
    if (part.length() == 0) continue;
    CallTime& sum = times.try_emplace(call.operation, CallTime{call.operation}).first->second;
    sum.time += part.length();
    ++sum.calls;
    if (part.length() > sum.longest.length()) sum.longest = part;
    if (sum.time > most.time) most = sum;
  }
  return most.time > span.length() / 4 ? std::optional(most) : std::nullopt;
}

}  // namespace

void AddCallEvidence(Inquiry& inquiry, Glitch& glitch) {
  const auto add = [&](const std::string& who, uint32_t tid) {
    const auto held = MainCallDuring(inquiry, tid, {glitch.start, glitch.start + glitch.duration});
    if (!held) return;
    const std::string count = held->calls == 1 ? "" : Format(", over {} calls", held->calls);
    glitch.evidence.push_back({EvidenceKind::kCall,
                               Format("{} was in {} for {}{}.", who,
                                      Truncated(inquiry.trace.Text(held->operation), kLongestCallName),
                                      FormatDuration(held->time), count),
                               held->longest, tid});
  };
  add(glitch.kind == GlitchKind::kJank || glitch.kind == GlitchKind::kLateFrame ? "The frame" : "The thread",
      glitch.tid);
  if (!glitch.chain.empty() && glitch.chain.back().tid != glitch.tid)
    add(Format("Thread {}, which it waited for,", glitch.chain.back().tid), glitch.chain.back().tid);
}

}  // namespace jankbox::analysis
