#include "analysis/fleet/request.h"
#include "backend/api/json.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

Status RunAudit(const config::Invocation& call, const Installation& installation) {
  const std::string text = call.Get("limit").value_or("100");
  const auto limit = Lowercase(text) == "all" ? INT32_MAX : ParseNumber<int32_t>(text).value_or(0);
  if (limit <= 0) return FailUsage("--limit takes a number above zero, or all, not {}", Quoted(text));
  const std::vector<AuditEntry> entries = JB_TRY(ListActions(*installation.catalog, 0, limit));
  const auto cells = [](const AuditEntry& entry) -> std::vector<std::string> {
    return {fleet::FormatTimestamp(entry.actor.now), entry.actor.name, entry.action, entry.subject,
            entry.detail};
  };
  return PrintResult(
      call, JsonValue::Object({{"entries", JsonArrayOf(entries, AuditJson)}}),
      TableOf({{"time"}, {"who"}, {"action"}, {"subject"}, {"detail"}}, entries, cells, "No entries."));
}

}  // namespace

config::Command AuditCommand() {
  return OnInstallation(
      {.name = "audit",
       .summary = "Show what operators have changed, newest first.",
       .options = {{"limit", "N", "how many entries, or all; the default is 100"}, config::JsonOption()}},
      RunAudit);
}

}  // namespace jankbox::backend
