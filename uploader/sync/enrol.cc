#include "uploader/sync/enrol.h"

#include <csignal>

#include "uploader/folder.h"
#include "uploader/sync/device_session.h"

namespace jankbox::uploader {

Result<std::string> EnrolAnew(const config::Settings& settings) {
  if (settings.upload.url.empty())
    return Fail("upload.url is not set; give the server's device.conf to --config");
  JB_TRY(MakeUploaderFolder(settings));
  signal(SIGPIPE, SIG_IGN);
  return DeviceSession(settings, JB_TRY(net::LoadTrust(settings.upload))).EnrolAnew();
}

}  // namespace jankbox::uploader
