#include "cli/commands.h"
#include "cli/state_dir.h"
#include "uploader/spool_commands.h"

namespace jankbox::cli {
namespace {

Status RunSpool(const config::Invocation& call) {
  const std::vector<std::string>& words = call.operands;
  if (words.size() == 1 && words[0] == "list") {
    return uploader::PrintSpool(StateDir(call.settings), call.Has("json"));
  }
  if (words.size() == 2 && words[0] == "export") {
    return uploader::ExportSpool(StateDir(call.settings), words[1], call.Has("json"));
  }
  return FailUsage("usage: jankbox spool list, or jankbox spool export DIR");
}

}  // namespace

config::Command SpoolCommand() {
  return {.name = "spool",
          .operands = "list | export DIR",
          .summary = "List the bundles that wait for upload, or write each to DIR/ID.tar.",
          .least_operands = 1,
          .most_operands = 2,
          .options = {config::JsonOption()},
          .run = RunSpool};
}

}  // namespace jankbox::cli
