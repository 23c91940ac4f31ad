#include "backend/api/json.h"
#include "backend/commands/commands.h"
#include "backend/commands/common.h"
#include "backend/replay/registration.h"
#include "base/json/json.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

std::string RegisteredFilesText(const std::vector<RegisteredFile>& files) {
  std::string text;
  for (const RegisteredFile& file : files)
    text +=
        Format("{}  {:8}  {}  {}\n", file.build_id, file.role, Printable(file.name), FormatSize(file.size));
  return text;
}

JsonValue RegisteredFilesJson(const std::vector<RegisteredFile>& files) {
  return JsonArrayOf(files, [](const RegisteredFile& file) {
    return JsonValue::Object({{"build_id", file.build_id},
                              {"role", file.role},
                              {"name", file.name},
                              {"size_bytes", file.size},
                              {"sha256", file.sha256}});
  });
}

Status RunExeAdd(const config::Invocation& call, const Installation& installation) {
  const auto values = [&](const char* option) {
    return call.Has(option) ? call.options.at(option) : std::vector<std::string>();
  };
  for (const std::string& check : values("check")) {
    if (Lowercase(check) != "memcheck")
      return FailUsage("--check takes memcheck, not {}; give a sanitizer's build with --exe", Quoted(check));
  }
  const Registered done = JB_TRY(
      RegisterBuild(*installation.catalog, *installation.store,
                    {call.operands[0], call.Has("check"), values("exe"), values("library")}, CommandActor()));
  return PrintResult(call,
                     JsonValue::Object({{"build_id", done.files[0].build_id},
                                        {"files", RegisteredFilesJson(done.files)},
                                        {"bundles_enqueued", done.bundles_enqueued}}),
                     RegisteredFilesText(done.files) +
                         Format("Stored bundles that will be replayed: {}\n", done.bundles_enqueued));
}

Status RunExeList(const config::Invocation& call, const Installation& installation) {
  const std::vector<RegisteredFile> files = JB_TRY(ListRegisteredFiles(*installation.catalog));
  return PrintResult(call, JsonValue::Object({{"files", RegisteredFilesJson(files)}}),
                     files.empty() ? "No build is registered.\n" : RegisteredFilesText(files));
}

Status RunExeRemove(const config::Invocation& call, const Installation& installation) {
  const std::string build_id = ValidUtf8(Lowercase(call.operands[0]));
  JB_TRY(UnregisterBuild(*installation.catalog, *installation.store, build_id, CommandActor()));
  return PrintResult(call, JsonValue::Object({{"build_id", build_id}}),
                     Format("Build {} is no longer replayed.\n", build_id));
}

}  // namespace

config::Command ExeCommand() {
  const config::Command add{
      .name = "add",
      .operands = "PATH",
      .summary = "Replay the bundles of this build, stored or still to come, under checks.",
      .least_operands = 1,
      .most_operands = 1,
      .options = {
          {"check", "memcheck", "run PATH under valgrind; the default without --exe"},
          {"exe", "PATH",
           "an ASan, UBSan or TSan build of the same source, or a plain one for memcheck; repeatable"},
          {"library", "PATH", "a shared library that it needs and this machine lacks; repeatable"},
          config::JsonOption()}};
  const config::Command list{.name = "list",
                             .summary = "List the registered builds and their checks.",
                             .options = {config::JsonOption()}};
  const config::Command remove{.name = "remove",
                               .operands = "BUILD_ID",
                               .summary = "Stop replaying a build. Its findings stay.",
                               .least_operands = 1,
                               .most_operands = 1,
                               .options = {config::JsonOption()}};
  return {.name = "exe",
          .summary = "Choose which programs the server replays, and under which checks.",
          .subcommands = {OnInstallation(add, RunExeAdd), OnInstallation(list, RunExeList),
                          OnInstallation(remove, RunExeRemove)}};
}

}  // namespace jankbox::backend
