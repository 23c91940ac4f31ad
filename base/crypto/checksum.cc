#include "base/crypto/checksum.h"

#include <openssl/evp.h>

#include "base/text.h"

namespace jankbox {

Checksum::Checksum() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {}

Result<Checksum> Checksum::Start(std::string_view algorithm) {
  const EVP_MD* method = algorithm == "sha1" ? EVP_sha1() : algorithm == "sha256" ? EVP_sha256() : nullptr;
  if (method == nullptr) return Fail("unknown checksum {}; use one of {}", Quoted(algorithm), kAlgorithms);
  Checksum checksum;
  if (!checksum.context_ || EVP_DigestInit_ex(checksum.context_.get(), method, nullptr) != 1) {
    return Fail("OpenSSL cannot compute {}; check its configuration", algorithm);
  }
  return checksum;
}

void Checksum::Add(std::string_view bytes) {
  if (EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) != 1) failed_ = true;
}

std::string Checksum::Finish() {
  unsigned char digest[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  if (failed_ || EVP_DigestFinal_ex(context_.get(), digest, &size) != 1) return {};
  return {reinterpret_cast<const char*>(digest), size};
}

}  // namespace jankbox
