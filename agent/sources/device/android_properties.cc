#include "agent/sources/device/android_properties.h"

#include <map>
#include <mutex>

#include "agent/sources/device/android_tool.h"
#include "base/text.h"
#include "events/build_fingerprint.h"

namespace jankbox::agent {

std::string ReadAndroidProperty(const std::string& name) {
  // Those that are asked for never change, and the spec is read again at every trigger.
  static std::mutex mutex;
  static std::map<std::string, std::string> known;
  const std::lock_guard lock(mutex);
  if (const auto entry = known.find(name); entry != known.end()) return entry->second;
  const Result<std::string> value = GetAndroidProperty(name);
  return value ? known[name] = *value : std::string();
}

void AddAndroidProperties(const PropertyReader& read, events::SystemSpec& spec) {
  const auto take = [](std::string value, std::string& member) {
    if (!value.empty()) member = std::move(value);
  };
  take(events::WithoutBuilder(read("ro.build.fingerprint")), spec.os_build);
  take(read("ro.product.manufacturer"), spec.manufacturer);
  take(read("ro.product.model"), spec.model);
  spec.android = {.release = read("ro.build.version.release"),
                  .sdk = ParseNumber<uint32_t>(read("ro.build.version.sdk")).value_or(0),
                  .device = read("ro.product.device"),
                  .abi = read("ro.product.cpu.abi"),
                  .soc_manufacturer = read("ro.soc.manufacturer"),
                  .soc_model = read("ro.soc.model")};
}

}  // namespace jankbox::agent
