// Reads Android's system properties, and runs its tools. Properties are read one by one, so that no serial
// number is ever read.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/result.h"
#include "events/system_spec.h"

namespace jankbox::agent {

// Runs one of Android's own programs, such as getprop, and returns its trimmed output. This may block.
Result<std::string> RunAndroidTool(const std::vector<std::string>& command);

inline Result<std::string> GetAndroidProperty(const std::string& name) {
  return RunAndroidTool({"/system/bin/getprop", name});
}

// Returns a property's value, or an empty string if it is not set.
using PropertyReader = std::function<std::string(const std::string& name)>;

// Runs /system/bin/getprop, once for each name. The build.prop files would not do: since Android 10 they
// lack the fingerprint and the model, which init puts together. Any thread may call it.
std::string ReadAndroidProperty(const std::string& name);

// Fills in the build, the model and the Android fields. A field whose property is not set stays as it is.
void AddAndroidProperties(const PropertyReader& read, events::SystemSpec& spec);

}  // namespace jankbox::agent
