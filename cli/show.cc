#include "analysis/overview.h"
#include "analysis/render/json.h"
#include "analysis/render/text.h"
#include "cli/commands.h"

namespace jankbox::cli {
namespace {

Status Show(const config::Invocation& call) {
  const analysis::Overview overview =
      JB_TRY(bundle::ConsumeFile(call.operands.front(), analysis::ReadOverview));
  return config::Print(call.Has("json") ? render::OverviewJson(overview) : render::OverviewText(overview));
}

}  // namespace

config::Command ShowCommand() {
  return {.name = "show",
          .operands = "BUNDLE",
          .summary = "Print a bundle's triggers, its window, and its slowest frames and requests.",
          .least_operands = 1,
          .most_operands = 1,
          .options = {config::JsonOption()},
          .run = Show};
}

}  // namespace jankbox::cli
