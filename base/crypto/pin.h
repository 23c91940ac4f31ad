// A pin names a public key, as upload.pin and libcurl write it: sha256// and the key's hash in base64.
#pragma once

#include <string>
#include <string_view>

struct evp_pkey_st;

namespace jankbox {

// Both return an empty string if there is no key to read.
std::string PinOfKey(const evp_pkey_st* key);
std::string PinOfCertificate(std::string_view pem);

}  // namespace jankbox
