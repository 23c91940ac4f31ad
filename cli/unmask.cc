#include "analysis/names/unmask.h"

#include "cli/commands.h"
#include "report/output_file.h"

namespace jankbox::cli {
namespace {

Status RunUnmask(const config::Invocation& call) {
  std::vector<std::string> files = call.operands;
  if (call.Has("names"))
    files.insert(files.end(), call.options.at("names").begin(), call.options.at("names").end());
  const std::string output = call.Get("output").value_or("-");
  for (const std::string& file : files) {
    if (report::AreOneFile(file, output))
      return FailUsage("{} is also an input; give -o another name", output);
  }
  const analysis::Unmasking found = JB_TRY(analysis::Unmask(files, call.settings));
  const std::string text = call.Has("json") ? analysis::UnmaskingJson(found) : analysis::UnmaskingText(found);
  return report::WriteOutputFile(output, text, report::Readers::kOwner);
}

}  // namespace

config::Command UnmaskCommand() {
  return {
      .name = "unmask",
      .operands = "[CANDIDATES]... [BUNDLE]...",
      .summary = "With the key, find the pseudonyms of candidate names, one on each line, for --names.",
      .most_operands = config::Command::kAny,
      .options = {{"names", "FILE", "more candidates; with no file at all, they come from standard input"},
                  {"output,o", "FILE", "write to a file that only you can read"},
                  config::JsonOption()},
      .run = RunUnmask};
}

}  // namespace jankbox::cli
