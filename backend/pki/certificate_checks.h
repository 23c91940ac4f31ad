// What a device will make of the server's certificate, whoever issued it. All text is PEM.
#pragma once

#include <string>
#include <string_view>

#include "backend/http/address.h"
#include "base/clock.h"
#include "base/result.h"

namespace jankbox::backend {

// The key's hash, as upload.pin takes it.
Result<std::string> PinOf(std::string_view key);

struct CertificateInfo {
  std::string issuer;
  Nanos begins = 0;  // Wall times.
  Nanos ends = 0;
};

// Of the first certificate.
Result<CertificateInfo> DescribeCertificate(std::string_view chain);

struct ServerIdentity {
  std::string chain;  // The key's certificate comes first.
  std::string key;
};

// Checks that one of the certificates is for the key and the host, and is valid now. Returns both cleanly
// written, with nothing else that their files held.
Result<ServerIdentity> CheckIdentity(std::string_view certificates, std::string_view key,
                                     const Address& address);

// The root, as DER, that a device must trust for the chain: `own_ca`, or one in the chain itself. It is empty
// when the system's CAs will do. Dates play no part.
Result<std::string> RootFor(std::string_view chain, std::string_view own_ca);

}  // namespace jankbox::backend
