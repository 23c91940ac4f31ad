// Decides which settings are in force: the files, the server's over them, and the flags over both. A change
// takes effect whole or not at all. It keeps the server's last good settings, and which of its capture
// requests are done, in the state folder. Files are read and written by a worker.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agent/runtime/worker.h"
#include "config/load.h"
#include "protocol/agent_messages.h"

namespace jankbox::agent {

class Steering {
 public:
  struct Parts {
    config::Settings local;
    config::Sources sources;
    Worker& files;
    // On failure, the settings from before must still be in force.
    std::function<Status(const config::Settings&)> apply;
    std::function<void(const protocol::CaptureRequest&)> capture;
  };

  explicit Steering(Parts parts);

  // Applies the first settings. It fails only if the local ones do.
  Status Start();
  // Reads the files again, and then calls `after`, whatever came of it.
  void Reload(const Task& after);
  // Returns whether the server has yet to hear what came of its settings.
  bool Hear(const protocol::CheckinReply& reply);
  // Each is captured once, and only after that is on disk.
  void Capture(const std::vector<protocol::CaptureRequest>& requests);

  const protocol::SettingsStatus& status() const { return status_; }

 private:
  struct Saved {
    uint32_t format = 0;
    std::string url;  // Of the server that set them.
    uint64_t version = 0;
    config::RemoteSettings settings;
    std::vector<std::string> captured;
    JB_WIRE_FIELDS(format, url, version, settings, captured)
  };

  Status Adopt(const config::Settings& local, uint64_t version, const config::RemoteSettings& remote);
  Status AdoptLocal(const config::Settings& local);
  void Refuse(uint64_t version, const Error& error);
  void ClearRefusal();
  Status FinishReload(config::Settings fresh);
  void Save(const std::vector<protocol::CaptureRequest>& then_capture);
  void FinishSave(const Status& written, const std::vector<protocol::CaptureRequest>& requests);

  Parts parts_;
  std::string path_;
  Saved saved_;
  bool unsaved_ = false;
  protocol::SettingsStatus status_;
  Lifetime lifetime_;
};

}  // namespace jankbox::agent
