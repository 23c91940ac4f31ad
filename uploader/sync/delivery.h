// Delivers one bundle. tus moves the bytes but cannot say what the server kept, so a receipt confirms that.
#pragma once

#include <string>

#include "base/result.h"
#include "uploader/sync/device_session.h"
#include "uploader/sync/tus_client.h"

namespace jankbox::uploader {

// Makes one attempt. Success means that the server holds the bundle durably under this hash (hex), from this
// attempt or an earlier one. With a plain tus server, it only means that the last byte was acknowledged.
// Errors are as for SendByTus.
Status Deliver(DeviceSession& session, const std::string& id, const std::string& sha256, TusUpload upload);

}  // namespace jankbox::uploader
