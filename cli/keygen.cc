#include "base/files.h"
#include "base/json/json.h"
#include "cli/commands.h"
#include "config/key_file.h"

namespace jankbox::cli {
namespace {

Status Keygen(const config::Invocation& call) {
  const std::string key = config::NewKey();
  const auto path = call.Get("output");
  if (!path) return config::Print(call.Has("json") ? JsonValue::Object({{"key", key}}).Line() : key + "\n");
  // With a replaced key, the pseudonyms in new bundles would match none in the old ones.
  if (access(path->c_str(), F_OK) == 0)
    return Fail("{} exists; choose another name, or remove it first", *path);
  JB_TRY(MakeFolders(ParentFolder(*path)));
  JB_TRY(WriteFileDurably(*path, key + "\n"));
  return call.Has("json") ? config::Print(JsonValue::Object({{"path", *path}}).Line()) : Status();
}

}  // namespace

config::Command KeygenCommand() {
  return {.name = "keygen",
          .summary = "Make a fleet key for privacy.key_file.",
          .options = {{"output,o", "FILE", "write it to a new file that only you can read"},
                      config::JsonOption()},
          .run = Keygen};
}

}  // namespace jankbox::cli
