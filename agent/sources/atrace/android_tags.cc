#include "agent/sources/atrace/android_tags.h"

#include <unistd.h>

#include "agent/sources/device/android_tool.h"
#include "config/atrace_tags.h"

namespace jankbox::agent {
namespace {

constexpr const char* kSetprop = "/system/bin/setprop";

}  // namespace

TagProperties PropertiesForTags(uint64_t tags) {
  if (tags == 0 || access(kSetprop, X_OK) != 0) return {};
  TagProperties properties = {{"debug.atrace.tags.enableflags", Format("{:#x}", tags)}};
  if ((tags & config::kAtraceAppTag) != 0) {
    properties["debug.atrace.app_0"] = "*";
    properties["debug.atrace.app_number"] = "1";
  }
  return properties;
}

Result<TagProperties> ReadTagProperties(const TagProperties& names) {
  TagProperties properties;
  for (const auto& entry : names) {
    std::string value = JB_TRY(GetAndroidProperty(entry.first));
    properties[entry.first] = std::move(value);
  }
  return properties;
}

Status WriteTagProperties(const TagProperties& properties) {
  if (properties.empty()) return {};
  // Processes read all of them again when the flags change, and those sort last.
  for (const auto& [name, value] : properties) JB_TRY(RunAndroidTool({kSetprop, name, value}));
  // Older Android needs telling. The number is Binder's SYSPROPS_TRANSACTION, which the activity manager
  // passes on to every app. Early in a boot there is none, and no app either.
  (void)RunAndroidTool({"/system/bin/service", "call", "activity", "1599295570"});
  return {};
}

}  // namespace jankbox::agent
