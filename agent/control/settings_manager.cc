#include "agent/control/settings_manager.h"

#include <algorithm>

#include "agent/state/device_state.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace jankbox::agent {
namespace {

constexpr uint32_t kSettingsFileFormat = 0x4A425301;  // "JBS", 1
// This is many times more capture requests than a server sends at once.
constexpr size_t kCapturesRemembered = 64;

Result<config::Settings> ReadLocalSettings(const config::Sources& sources) {
  config::Settings settings = JB_TRY(config::LoadSettings(sources.files, sources.flags));
  JB_TRY(CheckCaFile(settings.upload));
  return settings;
}

}  // namespace

SettingsManager::SettingsManager(Parts parts)
    : parts_(std::move(parts)), path_(parts_.local.agent.state_dir + "/steering") {
  const auto bytes = ReadFile(path_);
  auto saved = bytes ? wire::Decode<Saved>(*bytes) : std::nullopt;
  if (saved && saved->format == kSettingsFileFormat) {
    saved_ = std::move(*saved);
  } else if (bytes || bytes.error().system_code != ENOENT) {
    Log("{} is damaged; only local settings hold until the next check-in", path_);
  }
  saved_.format = kSettingsFileFormat;
}

Status SettingsManager::Start() { return ApplyLocal(parts_.local); }

Status SettingsManager::Apply(const config::Settings& local, uint64_t version,
                              const config::RemoteSettings& remote) {
  JB_TRY(parts_.apply(JB_TRY(config::WithRemote(local, remote, parts_.sources.flags))));
  status_.version = version;
  status_.remote = config::WithoutFlagged(remote, parts_.sources.flags);
  return {};
}

// The device's own limits come first, so it is the server's settings that give way if the two do not fit.
Status SettingsManager::ApplyLocal(const config::Settings& local) {
  if (saved_.url != local.upload.url) return Apply(local, 0, {});
  if (saved_.settings.empty()) return Apply(local, saved_.version, {});
  const Status with_remote = Apply(local, saved_.version, saved_.settings);
  if (with_remote) return {};
  JB_TRY(Apply(local, 0, {}));
  Refuse(saved_.version, with_remote.error());
  return {};
}

void SettingsManager::Refuse(uint64_t version, const Error& error) {
  if (status_.refused_version != version || status_.refusal != error.message)
    Log("refusing the server's settings, version {}: {}", version, error.message);
  status_.refused_version = version;
  status_.refusal = error.message;
}

void SettingsManager::ClearRefusal() {
  status_.refused_version = 0;
  status_.refusal.clear();
}

bool SettingsManager::OnCheckin(const protocol::CheckinReply& reply) {
  const auto outcome = [&] { return std::tuple(status_.version, status_.refused_version, status_.refusal); };
  const auto before = outcome();
  // Compare the content, not just the version: a device's labels can change, and a server that is restored
  // from a backup reuses versions.
  const bool is_saved = saved_.url == parts_.local.upload.url && saved_.version == reply.settings_version &&
                        saved_.settings == reply.settings;
  const bool in_force = is_saved && status_.version == reply.settings_version;
  const Status applied = in_force ? Status() : Apply(parts_.local, reply.settings_version, reply.settings);
  if (!applied) {
    Refuse(reply.settings_version, applied.error());
    return outcome() != before;
  }
  ClearRefusal();
  if (!in_force && reply.settings_version != 0)
    Log("applied the server's settings, version {}", reply.settings_version);
  saved_.url = parts_.local.upload.url;
  saved_.version = reply.settings_version;
  saved_.settings = reply.settings;
  if (!is_saved || unsaved_) Save({});
  return outcome() != before;
}

void SettingsManager::Capture(const std::vector<protocol::CaptureRequest>& requests) {
  std::vector<std::string>& done = saved_.captured;
  std::vector<protocol::CaptureRequest> fresh;
  for (const protocol::CaptureRequest& request : requests) {
    if (std::find(done.begin(), done.end(), request.id) != done.end()) continue;
    if (done.size() >= kCapturesRemembered) done.erase(done.begin());
    done.push_back(request.id);
    fresh.push_back(request);
  }
  if (!fresh.empty()) Save(fresh);
}

void SettingsManager::Save(const std::vector<protocol::CaptureRequest>& then_capture) {
  const bool queued = parts_.files.Run(
      lifetime_.token, [path = path_, bytes = wire::Encode(saved_)] { return WriteFileDurably(path, bytes); },
      [this, then_capture](const Status& written) { FinishSave(written, then_capture); });
  if (!queued) FinishSave(Fail("cannot write {}: its disk is stuck", path_), then_capture);
}

void SettingsManager::FinishSave(const Status& written,
                                 const std::vector<protocol::CaptureRequest>& requests) {
  if (!written && !unsaved_) Log("{}; trying again at each check-in", written.error().message);
  unsaved_ = !written;
  for (const protocol::CaptureRequest& request : requests) {
    if (written) {
      parts_.capture(request);
    } else {
      std::erase(saved_.captured, request.id);
    }
  }
}

void SettingsManager::Reload(const Task& after) {
  const auto finish = [this, after](const Result<config::Settings>& fresh) {
    const Status reloaded = fresh ? FinishReload(*fresh) : Status(fresh.error());
    ++status_.reloads;
    status_.reload_problem = reloaded ? "" : reloaded.error().message;
    if (!reloaded) Log("keeping the old settings: {}", status_.reload_problem);
    after();
  };
  const auto read = [sources = parts_.sources] { return ReadLocalSettings(sources); };
  if (!parts_.files.Run(lifetime_.token, read, finish)) finish(Fail("the state folder's disk is stuck"));
}

Status SettingsManager::FinishReload(config::Settings fresh) {
  std::vector<std::string> kept = JB_TRY(config::KeepStartOnlyKeys(fresh, parts_.local));
  JB_TRY(ApplyLocal(fresh));
  if (fresh.upload.url != parts_.local.upload.url) ClearRefusal();
  parts_.local = std::move(fresh);
  Log("reloaded the settings{}", kept.empty() ? "" : "; restart the agent to change " + Join(kept, ", "));
  status_.need_restart = std::move(kept);
  return {};
}

}  // namespace jankbox::agent
