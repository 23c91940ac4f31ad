// Gets one bundle stored. tus moves the bytes, but cannot say what the server kept; a receipt does.
#pragma once

#include <string>

#include "base/result.h"
#include "uploader/sync/device_session.h"
#include "uploader/sync/tus_client.h"

namespace jankbox::uploader {

// One attempt. Success means that the server holds the bundle durably under this hash (hex), from this
// attempt or an earlier one. A plain tus server has only acknowledged the last byte. Errors are as
// SendByTus's.
Status Deliver(DeviceSession& session, const std::string& id, const std::string& sha256, TusUpload upload);

}  // namespace jankbox::uploader
