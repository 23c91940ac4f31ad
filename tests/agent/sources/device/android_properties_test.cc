#include "agent/sources/device/android_properties.h"

#include <gtest/gtest.h>

#include <map>

namespace jankbox::agent {
namespace {

events::SystemSpec SpecWith(std::map<std::string, std::string> properties) {
  events::SystemSpec spec{.model = "from the device tree"};
  AddAndroidProperties([&](const std::string& name) { return properties[name]; }, spec);
  return spec;
}

TEST(AndroidProperties, ReplaceOnlyWhatTheyHave) {
  EXPECT_EQ(SpecWith({{"ro.product.model", "Pixel 6"}}).model, "Pixel 6");
  const events::SystemSpec spec = SpecWith({{"ro.build.version.sdk", "34"}});
  EXPECT_EQ(spec.model, "from the device tree");
  EXPECT_EQ(spec.android.sdk, 34);
}

TEST(AndroidProperties, AFingerprintLosesTheNameOfWhoeverBuiltIt) {
  const auto build = [](const std::string& number) {
    return SpecWith({{"ro.build.fingerprint", "a/b/c:14/UQ1A.1/" + number + ":userdebug/test-keys"}})
        .os_build;
  };
  EXPECT_EQ(build("11269751"), "a/b/c:14/UQ1A.1/11269751:userdebug/test-keys");
  EXPECT_EQ(build("eng.user.20240102.030405"), "a/b/c:14/UQ1A.1/eng.20240102.030405:userdebug/test-keys");
  EXPECT_EQ(build("eng.a.user.20240102.030405"), build("eng.user.20240102.030405"));
  EXPECT_EQ(build("eng.20240102.030405"), build("eng.user.20240102.030405"));
  EXPECT_EQ(build("eng.user"), "a/b/c:14/UQ1A.1/eng:userdebug/test-keys");
}

}  // namespace
}  // namespace jankbox::agent
