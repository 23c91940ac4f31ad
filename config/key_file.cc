#include "config/key_file.h"

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "config/ini.h"

namespace jankbox::config {

std::string NewKey() { return RandomHex(64); }

Result<std::string> LoadKey(const Settings& settings) {
  constexpr size_t kShortestKey = 16;
  std::string path = settings.privacy.key_file;
  if (path.empty()) {
    path = settings.agent.state_dir + "/device.key";
    JB_TRY(MakeFolders(settings.agent.state_dir));
    if (access(path.c_str(), F_OK) != 0) JB_TRY(WriteFileDurably(path, NewKey() + "\n"));
  }
  const auto content = ReadFile(path);
  if (!content)
    return Fail("{}; check privacy.key_file, or make one with jankbox keygen", content.error().message);
  const auto text = AsUtf8(*content);
  if (!text) return text.error().In(path);
  const std::string_view key = Trim(*text);
  if (key.size() < kShortestKey) {
    return Fail("{}: a key needs at least {} characters; make one with jankbox keygen", path, kShortestKey);
  }
  return std::string(key);
}

}  // namespace jankbox::config
