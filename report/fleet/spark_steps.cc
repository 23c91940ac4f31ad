#include "report/fleet/spark_steps.h"

#include <nlohmann/json.hpp>

#include "analysis/fleet/batch_tally.h"
#include "base/crypto/digest.h"
#include "base/text.h"
#include "report/json.h"

namespace jankbox::fleet {
namespace {

constexpr size_t kBundleIdDigits = 32;

// Executors may have another version than the driver, and their groups would not mix.
std::string DigestWordPrefix() { return Format("{}:", analysis::kAnalyzerVersion); }

Result<Digest> DigestFromWord(std::string_view word) {
  const std::string prefix = DigestWordPrefix();
  if (!word.starts_with(prefix)) {
    return Fail("it is not from version {} of the analyzer; install the same jankbox on every machine",
                analysis::kAnalyzerVersion);
  }
  const std::optional<std::string> bytes = FromBase64(word.substr(prefix.size()));
  std::optional<Digest> digest = bytes ? wire::Decode<Digest>(*bytes) : std::nullopt;
  if (!digest || digest->id.size() != kBundleIdDigits) return Fail("it is damaged");
  return std::move(*digest);
}

nlohmann::ordered_json ColumnTypesOf(const bundle::Manifest& manifest) {
  auto streams = nlohmann::ordered_json::object();
  for (const auto& [name, stream] : manifest.streams) {
    for (size_t i = 0; i < stream.columns.size(); ++i) streams[name][stream.columns[i]] = stream.types[i];
  }
  return streams;
}

}  // namespace

Result<std::string> DigestLineOf(const std::string& path) {
  const analysis::Trace trace = JB_TRY(analysis::LoadTrace(path, analysis::Names()));
  const analysis::Verdict verdict = analysis::Analyze(trace);
  const Digest digest = DigestOf(trace, verdict);
  const nlohmann::ordered_json line = {
      {"verdict", nlohmann::ordered_json::parse(report::VerdictJson(verdict))},
      {"machine_id", digest.machine_id},
      {"time_ns", digest.time},
      {"digest", DigestWordPrefix() + Base64(wire::Encode(digest))},
      {"streams", ColumnTypesOf(trace.manifest)}};
  return line.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace) + "\n";
}

Result<BatchResult> GroupDigestLines(std::istream& lines) {
  BatchResult result;
  BatchTally tally;
  for (std::string line; std::getline(lines, line);) {
    const size_t space = line.find(' ');
    if (space == std::string::npos) return Fail("the line {} is not a digest and a path", Quoted(line));
    const std::string path = line.substr(space + 1);
    const Result<Digest> digest = DigestFromWord(std::string_view(line).substr(0, space));
    if (!digest) return digest.error().In(Format("the digest of {}", Printable(path)));
    tally.Add(path, *digest, result);
  }
  tally.Finish(analysis::Names(), result);
  return result;
}

}  // namespace jankbox::fleet
