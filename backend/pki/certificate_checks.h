// Checks the server's certificate as a device will, whoever issued it. All text is PEM.
#pragma once

#include <string>
#include <string_view>

#include "backend/http/address.h"
#include "base/clock.h"
#include "base/result.h"

namespace jankbox::backend {

// Returns the public key's hash, in the form that upload.pin takes.
Result<std::string> PinOf(std::string_view key);

struct CertificateInfo {
  std::string issuer;
  Nanos begins = 0;  // Wall times.
  Nanos ends = 0;
};

// Describes the chain's first certificate.
Result<CertificateInfo> DescribeCertificate(std::string_view chain);

struct ServerIdentity {
  std::string chain;  // The key's certificate comes first.
  std::string key;
};

// Checks that one of the certificates is for the key and the host, and is valid now. Returns the chain and
// the key as fresh PEM, without anything else that their files held.
Result<ServerIdentity> CheckIdentity(std::string_view certificates, std::string_view key,
                                     const Address& address);

// Returns the root, as DER, that a device must trust for the chain: `own_ca`, or a root in the chain itself.
// The result is empty if the system's CAs are enough. Dates are not checked.
Result<std::string> RootFor(std::string_view chain, std::string_view own_ca);

}  // namespace jankbox::backend
