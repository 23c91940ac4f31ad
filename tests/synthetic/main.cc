#include "backend/commands/common.h"
#include "base/files.h"
#include "base/json/json.h"
#include "base/text.h"
#include "tests/synthetic/fill.h"
#include "tests/synthetic/scene.h"

namespace jankbox::synthetic {
namespace {

std::vector<config::Option> ShapeOptions() {
  return {{"bundles", "N", "the default is 1000"},
          {"devices", "N", "the default is 200, or one for every 50 bundles if that is more"},
          {"events", "N", "about this many in each bundle; the default is 2000"},
          {"regression", "N",
           "the first problem is this many times as common on the second build; the default is 2"},
          {"seed", "N", "the default is 1"}};
}

Result<size_t> NumberOption(const config::Invocation& call, const std::string& name, size_t usual) {
  const auto number = call.Has(name) ? ParseNumber<size_t>(*call.Get(name)) : usual;
  if (number && *number > 0) return *number;
  return FailUsage("--{} takes a whole number above zero", name);
}

Result<Plan> PlanOf(const config::Invocation& call) {
  const size_t bundles = JB_TRY(NumberOption(call, "bundles", 1000));
  return PlanFleet({.seed = JB_TRY(NumberOption(call, "seed", 1)),
                    .devices = JB_TRY(NumberOption(call, "devices", std::max<size_t>(200, bundles / 50))),
                    .bundles = bundles,
                    .end = WallNow() / kDay * kDay,
                    .regression = static_cast<double>(JB_TRY(NumberOption(call, "regression", 2)))});
}

Status WriteFiles(const config::Invocation& call) {
  const Plan plan = JB_TRY(PlanOf(call));
  const size_t events = JB_TRY(NumberOption(call, "events", 2000));
  JB_TRY(MakeFolders(call.operands[0]));
  for (const Incident& incident : plan.incidents) {
    const Fd file = JB_TRY(
        OpenFile(Format("{}/{}.tar", call.operands[0], incident.id), O_WRONLY | O_CREAT | O_TRUNC, 0644));
    JB_TRY(WriteAll(file.get(), BundleOf(plan, incident, events)));
    const Problem& problem = Problems()[incident.problem];
    JB_TRY(config::Print(JsonValue::Object({{"id", incident.id},
                                            {"machine_id", plan.devices[incident.device].machine_id},
                                            {"problem", incident.problem},
                                            {"app", problem.app},
                                            {"site", problem.site},
                                            {"root_cause", std::string(NameOf(problem.root_cause))},
                                            {"duration_ns", incident.duration}})
                             .Line()));
  }
  return {};
}

Status FillCatalog(const config::Invocation& call, const backend::Installation& installation) {
  const auto fill = call.Has("real") ? FillWithBundles : FillWithDigests;
  return fill(*installation.catalog, *installation.store, JB_TRY(PlanOf(call)),
              JB_TRY(NumberOption(call, "events", 2000)));
}

std::vector<config::Command> Commands() {
  std::vector<config::Option> filling = ShapeOptions();
  filling.push_back({"real", "", "store a bundle for every row, and leave the analysis to the server"});
  return {{.name = "files",
           .operands = "DIR",
           .summary = "Write bundles, and print what was planted in each as a line of JSON.",
           .least_operands = 1,
           .most_operands = 1,
           .options = ShapeOptions(),
           .takes_settings = false,
           .run = WriteFiles},
          backend::OnInstallation(
              {.name = "catalog", .summary = "Add a fleet to a server's catalog.", .options = filling},
              FillCatalog)};
}

}  // namespace
}  // namespace jankbox::synthetic

int main(int argc, char** argv) {
  return jankbox::config::RunSubcommand("synthetic-fleet",
                                        "Make a synthetic fleet with twelve planted problems.",
                                        jankbox::synthetic::Commands(), argc, argv);
}
