#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "backend/retention/history.h"
#include "backend/retention/removal.h"
#include "base/log.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

std::string AgeText(std::optional<Nanos> age) {
  if (!age) return "off";
  return *age >= kDay ? Format("{:g} d", static_cast<double>(*age) / kDay) : FormatDuration(*age);
}

std::string PolicyText(const RetentionPolicy& policy) {
  return Format("max age {}, max size {}, payload age {}, history age {}", AgeText(policy.max_age),
                policy.max_size ? FormatSize(*policy.max_size) : "off", AgeText(policy.payload_age),
                AgeText(policy.history_age));
}

JsonValue AgeJson(std::optional<Nanos> age) { return age ? JsonValue::Seconds(*age) : JsonValue::Null(); }

Status RunRetentionShow(const config::Invocation& call, const Installation& installation) {
  const RetentionPolicy policy = JB_TRY(ReadRetentionPolicy(*installation.catalog));
  const Volume stored = JB_TRY(StoredVolume(*installation.catalog));
  const std::vector<Removals> removed = JB_TRY(ListRemovals(*installation.catalog));
  const auto volume_json = [](const Volume& volume) {
    return JsonValue::Object({{"count", volume.count}, {"size_bytes", volume.bytes}});
  };
  JsonValue::Members by_reason;
  for (const Removals& removals : removed)
    by_reason.emplace_back(removals.reason, volume_json(removals.volume));
  const auto cells = [](const Removals& removals) -> std::vector<std::string> {
    return {removals.reason, std::to_string(removals.volume.count), FormatSize(removals.volume.bytes)};
  };
  return PrintResult(
      call,
      JsonValue::Object(
          {{"max_age_seconds", AgeJson(policy.max_age)},
           {"max_size_bytes", policy.max_size ? JsonValue(*policy.max_size) : JsonValue::Null()},
           {"payload_age_seconds", AgeJson(policy.payload_age)},
           {"history_age_seconds", AgeJson(policy.history_age)},
           {"stored", volume_json(stored)},
           {"removed", JsonValue::Object(by_reason)}}),
      Format("Policy:   {}\nBundles:  {}, {}\n{}", PolicyText(policy), stored.count, FormatSize(stored.bytes),
             TableOf({{"removed for"}, {"count", true}, {"size", true}}, removed, cells,
                     "Nothing has been removed.")));
}

// Zero is refused, since elsewhere it often means "no limit", and here it would remove everything.
template <class Parse>
Status ReadLimit(const config::Invocation& call, const std::string& flag, Parse parse, const char* example,
                 std::optional<int64_t>& limit) {
  const auto text = call.Get(flag);
  if (!text) return {};
  limit.reset();
  if (Lowercase(Trim(*text)) == "off") return {};
  const auto parsed = parse(*text);
  if (!parsed || *parsed == 0) {
    return FailUsage("--{} takes off, or an amount above zero such as {}, not {}", flag, example,
                     Quoted(*text));
  }
  limit = static_cast<int64_t>(*parsed);
  return {};
}

Status ReadAge(const config::Invocation& call, const std::string& flag, std::optional<Nanos>& age) {
  JB_TRY(ReadLimit(call, flag, ParseDuration, "90d", age));
  const std::string text = Lowercase(Trim(call.Get(flag).value_or("")));
  if (!text.ends_with('m')) return {};
  return FailUsage("--{}: {} could be months or minutes; write days, as in 180d, or minutes, as in 6min",
                   flag, Quoted(text));
}

// Guards against a mistyped limit, which a running server would apply within minutes and for good.
Status CheckNothingIsRemoved(Catalog& catalog, const RetentionPolicy& before, const RetentionPolicy& after) {
  const auto is_tighter = [&](std::optional<int64_t> RetentionPolicy::*limit) {
    return (after.*limit).value_or(INT64_MAX) < (before.*limit).value_or(INT64_MAX);
  };
  const auto count_older = [&](Nanos age, std::string_view condition) {
    return catalog.Number(Format("SELECT COUNT(*) FROM bundles WHERE received_ns < ?{}", condition),
                          {WallNow() - age});
  };
  const auto refuse = [](const std::string& loss) {
    return Fail("that would remove {} for good; add --force if you mean it", loss);
  };
  const Volume stored = JB_TRY(StoredVolume(catalog));
  if (is_tighter(&RetentionPolicy::max_age)) {
    if (const int64_t old = JB_TRY(count_older(*after.max_age, "")); old > 0)
      return refuse(Format("{} of the {} stored bundles", old, stored.count));
  }
  if (is_tighter(&RetentionPolicy::max_size) && stored.bytes > static_cast<uint64_t>(*after.max_size)) {
    return refuse(Format("at least {} of the {} of stored bundles",
                         FormatSize(stored.bytes - *after.max_size), FormatSize(stored.bytes)));
  }
  if (is_tighter(&RetentionPolicy::payload_age)) {
    if (const int64_t old = JB_TRY(count_older(*after.payload_age, " AND has_payloads = 1")); old > 0)
      return refuse(Format("the replay logs of {} of the {} stored bundles", old, stored.count));
  }
  // Usage also goes at the bundles' age.
  if (is_tighter(&RetentionPolicy::history_age) || is_tighter(&RetentionPolicy::max_age)) {
    const Nanos now = WallNow();
    const int64_t due_anyway = JB_TRY(CountOldHistory(catalog, before, now));
    if (const int64_t old = JB_TRY(CountOldHistory(catalog, after, now)) - due_anyway; old > 0)
      return refuse(Format("{} rows of history, such as usage,", old));
  }
  return {};
}

Status RunRetentionSet(const config::Invocation& call, const Installation& installation) {
  if (!call.Has("max-age") && !call.Has("max-size") && !call.Has("payload-age") && !call.Has("history-age")) {
    return FailUsage("give --max-age, --max-size, --payload-age or --history-age; see retention set --help");
  }
  Catalog& catalog = *installation.catalog;
  JB_TRY(catalog.Transact([&]() -> Status {
    const RetentionPolicy before = JB_TRY(ReadRetentionPolicy(catalog));
    RetentionPolicy policy = before;
    JB_TRY(ReadAge(call, "max-age", policy.max_age));
    JB_TRY(ReadLimit(call, "max-size", ParseSize, "500GiB", policy.max_size));
    JB_TRY(ReadAge(call, "payload-age", policy.payload_age));
    JB_TRY(ReadAge(call, "history-age", policy.history_age));
    if (!call.Has("force")) JB_TRY(CheckNothingIsRemoved(catalog, before, policy));
    JB_TRY(WriteRetentionPolicy(catalog, policy));
    return RecordAction(catalog, CommandActor(), "retention.set", "", PolicyText(policy));
  }));
  if (!call.Has("json"))
    Log("a running server applies this within ten minutes, or a day for history; `retention apply` does it "
        "now");
  return RunRetentionShow(call, installation);
}

Status RunRetentionApply(const config::Invocation& call, const Installation& installation) {
  const Fd lock = JB_TRY(LockAsOwner(installation.folder));
  JB_TRY(ApplyRetention({*installation.catalog, *installation.store}));
  return RunRetentionShow(call, installation);
}

}  // namespace

config::Command RetentionCommand() {
  return {.name = "retention",
          .summary = "Limit the age and the total size of what is stored.",
          .subcommands = {
              OnInstallation({.name = "show",
                              .summary = "Show the limits, what is stored, and what has been removed.",
                              .options = {config::JsonOption()}},
                             RunRetentionShow),
              OnInstallation(
                  {.name = "set",
                   .summary = "Change the limits that are named. Each may be off.",
                   .options =
                       {{"max-age", "TIME", "remove a bundle this long after it arrived, such as 90d"},
                        {"max-size", "SIZE", "remove the oldest bundles beyond this total, such as 500GiB"},
                        {"payload-age", "TIME", "take a bundle's replay log out after this long"},
                        {"history-age", "TIME", "remove usage, receipts and other history after this long"},
                        {"force", "", "go on even though what is stored is past a new limit"},
                        config::JsonOption()}},
                  RunRetentionSet),
              OnInstallation(
                  {.name = "apply",
                   .summary = "Remove now what is past the limits, as a running server does by itself.",
                   .options = {config::JsonOption()}},
                  RunRetentionApply),
          }};
}

}  // namespace jankbox::backend
