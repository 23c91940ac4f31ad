#include "backend/api/json.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr size_t kBundlesWithoutChoice = 100;

std::string ReplayRunText(const ReplayRun& run) {
  const size_t count = run.findings.size();
  std::string text = Format("  {}: {} {} in {} events", run.check, count == 0 ? "no" : std::to_string(count),
                            count > 1 ? "findings" : "finding", run.events);
  text += run.problem.empty() ? "\n" : Format(", and then {}\n", Printable(run.problem));
  if (!run.detail.empty()) text += Format("    {}\n", Printable(run.detail));
  for (const replay::Finding& finding : run.findings) {
    const std::string lines = replay::FindingText(finding);
    for (const std::string_view line : Split(Trim(lines), '\n')) text += Format("    {}\n", line);
  }
  return text;
}

std::string BundleReplayText(const StoredBundle& bundle, const BundleReplay& replay) {
  std::string text = Format("Bundle {} of device {}\n", bundle.id, bundle.device);
  if (replay.state == BundleReplay::State::kWaiting) return text + "  waits to be replayed\n";
  if (replay.state == BundleReplay::State::kNone)
    return text + Format("  no replay: {}\n", Printable(replay.reason));
  for (const ReplayRun& run : replay.runs) text += ReplayRunText(run);
  return text;
}

Result<std::vector<StoredBundle>> BundlesToReport(Catalog& catalog, const std::vector<std::string>& ids) {
  if (ids.empty()) {
    return SelectBundles(catalog,
                         "WHERE has_payloads = 1 OR sequence IN (SELECT bundle FROM replays) "
                         "ORDER BY sequence DESC LIMIT ?",
                         {kBundlesWithoutChoice});
  }
  std::vector<StoredBundle> bundles;
  for (const std::string& id : ids) {
    const auto found =
        JB_TRY(SelectBundles(catalog, "WHERE id = ? ORDER BY sequence", {ValidUtf8(Lowercase(id))}));
    if (found.empty()) return Fail("there is no bundle {}; give its whole id", Quoted(id));
    bundles.insert(bundles.end(), found.begin(), found.end());
  }
  return bundles;
}

Status RunFindings(const config::Invocation& call, const Installation& installation) {
  std::vector<std::string> texts;
  std::vector<JsonValue> items;
  for (const StoredBundle& bundle : JB_TRY(BundlesToReport(*installation.catalog, call.operands))) {
    const BundleReplay replay = JB_TRY(FindReplay(*installation.catalog, bundle));
    texts.push_back(BundleReplayText(bundle, replay));
    items.push_back(BundleReplayJson(bundle, replay, /*for_admin=*/true));
  }
  return PrintResult(call, JsonValue::Object({{"bundles", JsonValue::Array(items)}}),
                     texts.empty() ? "No bundle has a replay log.\n" : Join(texts, "\n"));
}

}  // namespace

config::Command FindingsCommand() {
  return OnInstallation(
      {.name = "findings",
       .operands = "[BUNDLE_ID]...",
       .summary = "Print what replay found in these bundles, or in the latest 100 with a log.",
       .most_operands = config::Command::kAny,
       .options = {config::JsonOption()}},
      RunFindings);
}

}  // namespace jankbox::backend
