#include "config/key_file.h"

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "config/ini.h"

namespace jankbox::config {
namespace {

std::string KeyPath(const Settings& settings) {
  return settings.privacy.key_file.empty() ? settings.agent.state_dir + "/device.key"
                                           : settings.privacy.key_file;
}

}  // namespace

std::string NewKey() { return RandomHex(64); }

Result<std::string> LoadKey(const Settings& settings) {
  if (settings.privacy.key_file.empty()) {
    JB_TRY(MakeFolders(settings.agent.state_dir));
    const std::string path = KeyPath(settings);
    if (access(path.c_str(), F_OK) != 0) JB_TRY(WriteFileDurably(path, NewKey() + "\n"));
  }
  return LoadExistingKey(settings);
}

Result<std::string> LoadExistingKey(const Settings& settings) {
  constexpr size_t kShortestKey = 16;
  // Anything longer is some other file, such as device.conf, whose content the server knows.
  constexpr size_t kLongestKey = 256;
  const std::string path = KeyPath(settings);
  const auto content = ReadFile(path);
  if (!content && settings.privacy.key_file.empty()) {
    return Fail("{}; give the fleet's key with --privacy.key_file=FILE", content.error().message);
  }
  if (!content)
    return Fail("{}; check privacy.key_file, or make one with jankbox keygen", content.error().message);
  const auto text = AsUtf8(*content);
  if (!text) return text.error().In(path);
  const std::string_view key = Trim(*text);
  if (key.size() < kShortestKey || key.size() > kLongestKey) {
    return Fail("{}: a key has {} to {} characters; make one with jankbox keygen", path, kShortestKey,
                kLongestKey);
  }
  return std::string(key);
}

}  // namespace jankbox::config
