// Builds Settings from their sources: defaults, files, flags and, under a running agent, the server's
// overrides and files that are read again.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/ini.h"
#include "config/settings.h"

namespace jankbox::config {

struct Sources {
  std::vector<std::string> files;
  std::vector<Assignment> flags;
};

// Applies the defaults, each file in turn, JANKBOX_SOCKET and the flags, and then checks that the values fit
// together.
Result<Settings> LoadSettings(const std::vector<std::string>& files, const std::vector<Assignment>& flags);

// Fails if LoadSettings had to skip a default file that this user may not read. Call it before concluding
// that a setting is absent.
Status CheckNoFileSkipped(const Sources& sources);

// The form in which the agent passes its settings, secrets included, to its helpers.
std::string EncodeSettings(const Settings& settings);
Result<Settings> DecodeSettings(std::string_view bytes);

using RemoteSettings = std::map<std::string, std::string>;  // By "section.key".

// Returns every key that a server may set. None of them widens what is recorded of a person, or where it is
// sent.
const std::vector<std::string>& RemoteKeys();
Status CheckRemoteKey(std::string_view name);
// Checks a key and its value as far as is possible without knowing the device's own limits.
Status CheckRemoteSetting(std::string_view name, std::string_view value);

// Returns `remote` without the keys that a flag sets.
RemoteSettings WithoutFlagged(RemoteSettings remote, const std::vector<Assignment>& flags);
// Returns `local` with `remote` applied, except for keys that `flags` set, whose values `local` already has.
// Fails as a whole if any remote setting is invalid.
Result<Settings> WithRemote(const Settings& local, const RemoteSettings& remote,
                            const std::vector<Assignment>& flags);

// Copies from `running` to `fresh` every setting that needs a restart to change. Returns the keys whose
// values differed.
Result<std::vector<std::string>> KeepStartOnlyKeys(Settings& fresh, const Settings& running);

}  // namespace jankbox::config
