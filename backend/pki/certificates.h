// The installation's private CA, and the certificates that it gives the server. All text is PEM. Keys are
// P-256. Certificates run from two days ago, so that a device whose clock is a little behind accepts them.
#pragma once

#include <string>

#include "backend/http/address.h"
#include "base/clock.h"
#include "base/result.h"

namespace jankbox::backend {

inline constexpr Nanos kCertificateLifetime = 3650 * kDay;

struct Certificates {
  std::string ca;
  std::string ca_key;
  std::string server;
  std::string server_key;
};

Result<std::string> MakeKey();
// Creates a CA, which outlasts several renewals, and a certificate from it for the host.
Result<Certificates> MakeCertificates(const Address& address);
// Issues a certificate for parts.server_key from parts.ca. It ends no later than the CA does.
Result<std::string> IssueCertificate(const Certificates& parts, const Address& address, Nanos lifetime);

}  // namespace jankbox::backend
