#include "backend/server/commands.h"

int main(int argc, char** argv) {
  using namespace jankbox::backend;
  return jankbox::config::RunSubcommand("jankbox-server",
                                        "Receive and keep the bundles of a fleet of devices.",
                                        {InitCommand(), ServeCommand(), ExportCommand()}, argc, argv);
}
