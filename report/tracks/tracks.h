// How a trace's contents are grouped and captioned on a timeline, in every export. Results point into the
// trace or verdict that they came from, and captions can be any bytes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "analysis/diagnosis/verdict.h"

namespace jankbox::report {

struct GlitchSpan {
  analysis::Span span;
  const analysis::Glitch* glitch = nullptr;
};

// Each glitch, followed by the stalls that explain it.
std::vector<GlitchSpan> GlitchSpans(const analysis::Verdict& verdict);

// By index into Trace::apps or Trace::devices.
std::map<uint32_t, std::vector<const analysis::Frame*>> FramesByApp(const analysis::Trace& trace);
std::map<uint32_t, std::vector<const analysis::Request*>> RequestsByDevice(const analysis::Trace& trace);
using CounterKey = std::pair<uint32_t, analysis::TextId>;  // The app and the counter's name.
std::map<CounterKey, std::vector<const analysis::Mark*>> CountersByName(const analysis::Trace& trace);

bool IsLate(const analysis::Frame& frame);

std::string AsWords(std::string_view snake_case);
std::string GlitchCaption(const analysis::Glitch& glitch);
std::string FrameCaption(const analysis::Frame& frame);
std::string RequestCaption(const analysis::Trace& trace, const analysis::Request& request);
std::string CallCaption(const analysis::Trace& trace, const analysis::Call& call);
std::string AppCaption(const analysis::Trace& trace, uint32_t app);
std::string DeviceCaption(const analysis::Device& device);
// "NAME (TID)", or "thread TID" with no name.
std::string ThreadCaption(std::string_view name, uint32_t tid);

}  // namespace jankbox::report
