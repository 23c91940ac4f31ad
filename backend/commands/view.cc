#include "backend/api/bundle_views.h"
#include "backend/commands/commands.h"

namespace jankbox::backend {

config::Command ViewCommand() {
  return {.name = kViewCommand,
          .operands = "verdict|timeline|perfetto",
          .summary = "Write that view of the bundle on stdin, for serve.",
          .least_operands = 1,
          .most_operands = 1,
          .takes_settings = false,
          .hidden = true,
          .run = [](const config::Invocation& call) { return WriteViewOfStandardInput(call.operands[0]); }};
}

}  // namespace jankbox::backend
