#include "analysis/names.h"
#include "analysis/render/json.h"
#include "analysis/render/text.h"
#include "analysis/verdict.h"
#include "cli/commands.h"

namespace jankbox::cli {
namespace {

Status Show(const config::Invocation& call) {
  const auto names_file = call.Get("names");
  const analysis::Names names =
      names_file ? JB_TRY(analysis::ReadNames(*names_file, call.settings)) : analysis::Names();
  const analysis::Verdict verdict =
      analysis::Analyze(JB_TRY(analysis::LoadTrace(call.operands.front(), names)));
  return config::Print(call.Has("json") ? render::VerdictJson(verdict) : render::VerdictText(verdict));
}

}  // namespace

config::Command ShowCommand() {
  return {.name = "show",
          .operands = "BUNDLE",
          .summary = "Say why each glitch in a bundle happened, and who caused it.",
          .least_operands = 1,
          .most_operands = 1,
          .options = {config::JsonOption(),
                      {"names", "FILE", "show real names for pseudonyms, from a file that unmask wrote"}},
          .run = Show};
}

}  // namespace jankbox::cli
