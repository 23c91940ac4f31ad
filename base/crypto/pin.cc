#include "base/crypto/pin.h"

#include <openssl/pem.h>
#include <openssl/x509.h>

#include <memory>

#include "base/crypto/digest.h"

namespace jankbox {

std::string PinOfKey(const evp_pkey_st* key) {
  unsigned char* der = nullptr;
  const int size = key != nullptr ? i2d_PUBKEY(key, &der) : 0;
  if (size <= 0) return {};
  const std::string hash = Sha256::Of({reinterpret_cast<const char*>(der), static_cast<size_t>(size)});
  OPENSSL_free(der);
  return "sha256//" + Base64(hash);
}

std::string PinOfCertificate(std::string_view pem) {
  const std::unique_ptr<BIO, int (*)(BIO*)> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())),
                                                 BIO_free);
  const std::unique_ptr<X509, void (*)(X509*)> certificate(
      text ? PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr) : nullptr, X509_free);
  return certificate ? PinOfKey(X509_get0_pubkey(certificate.get())) : "";
}

}  // namespace jankbox
