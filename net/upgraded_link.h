// An HTTP/1.1 upgrade, which libcurl 7.88 cannot ask for by itself, on a connection that it has made.
#pragma once

#include <memory>

#include "net/https_client.h"

namespace jankbox::net {

using CurlHandle = std::unique_ptr<void, void (*)(void*)>;

// `connected` has been performed with CURLOPT_CONNECT_ONLY. A reply of 101 has the link, which then owns it.
Result<HttpReply> RequestUpgrade(CurlHandle connected, const HttpRequest& request, Nanos timeout);

}  // namespace jankbox::net
