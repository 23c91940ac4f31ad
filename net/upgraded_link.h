// Requests an HTTP/1.1 protocol upgrade over a libcurl connection. libcurl 7.88 cannot request one by itself.
#pragma once

#include <memory>

#include "net/https_client.h"

namespace jankbox::net {

using CurlHandle = std::unique_ptr<void, void (*)(void*)>;

// `connected` must have been performed with CURLOPT_CONNECT_ONLY. After a 101, the reply's link owns it.
Result<HttpReply> RequestUpgrade(CurlHandle connected, const HttpRequest& request, Nanos timeout);

}  // namespace jankbox::net
