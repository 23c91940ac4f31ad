// What Android says of itself. Its properties are asked for one by one, so that no serial number is read.
#pragma once

#include <functional>
#include <string>

#include "events/system_spec.h"

namespace jankbox::agent {

// A property's value; empty if it is not set.
using PropertyReader = std::function<std::string(const std::string& name)>;

// Runs /system/bin/getprop, once for each name. The build.prop files would not do: since Android 10 they
// lack the fingerprint and the model, which init puts together. Any thread may call it.
std::string ReadAndroidProperty(const std::string& name);

// Sets the build, the model and the rest. What has no property stays as it is.
void AddAndroidProperties(const PropertyReader& read, events::SystemSpec& spec);

}  // namespace jankbox::agent
