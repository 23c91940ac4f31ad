// The device's side of protocol/proof.h. TLS shows that a server may use a name. A proof shows which
// installation it belongs to, and what time it is there. Errors are classified as in failure.h.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"
#include "net/https_client.h"
#include "uploader/sync/identity.h"

namespace jankbox::uploader {

// Returns the tokens whose proof of the time the device believes. Every holder of device.conf could forge a
// proof for the enrolment token, so that one counts only until the device has its own for this URL.
std::vector<std::string> TokensForTime(const SavedIdentities& saved, const std::string& enrol_token);

// Sends the request. If the device's clock is too far behind for the certificate, this has the server prove
// the time with one of `time_tokens`, and then verifies the certificate in full at that time.
Result<net::HttpReply> SendDespiteClock(net::HttpsClient& client, const net::HttpRequest& request,
                                        const std::vector<std::string>& time_tokens);

// Returns the saved identity that may be sent to this server, or one with no token if there is none.
Result<Identity> IdentityForServer(net::HttpsClient& client, const SavedIdentities& saved,
                                   const std::vector<std::string>& time_tokens);

}  // namespace jankbox::uploader
