#pragma once

#include <string>

#include "backend/server/address.h"
#include "base/result.h"

namespace jankbox::backend {

// PEM, but for ca_der.
struct Certificates {
  std::string ca;
  std::string ca_der;
  std::string ca_key;
  std::string server;
  std::string server_key;
};

// A new private CA, and a certificate from it for the host. Both have P-256 keys and last ten years, from
// two days ago, so that a device whose clock is a little behind accepts them.
Result<Certificates> MakeCertificates(const Address& address);

}  // namespace jankbox::backend
