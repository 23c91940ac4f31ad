#include "base/crypto/digest.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <cstdlib>

#include "base/log.h"
#include "base/text.h"

namespace jankbox {
namespace {

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}
unsigned char* Bytes(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

// These calls fail only without memory or with a broken OpenSSL, and a wrong digest is worse than none.
void RequireDigest(bool worked) {
  if (worked) return;
  Log("OpenSSL cannot compute SHA-256; check its configuration");
  abort();
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  RequireDigest(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

void Sha256::Add(std::string_view bytes) {
  RequireDigest(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
}

std::string Sha256::Finish() {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  RequireDigest(EVP_DigestFinal_ex(context_.get(), Bytes(digest), nullptr) == 1);
  return digest;
}

std::string Sha256::Of(std::string_view bytes) {
  Sha256 hash;
  hash.Add(bytes);
  return hash.Finish();
}

std::string HmacSha256(std::string_view key, std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  RequireDigest(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), Bytes(message), message.size(),
                     Bytes(digest), nullptr) != nullptr);
  return digest;
}

std::string Base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(Bytes(text), Bytes(bytes), static_cast<int>(bytes.size())));
  return text;
}

std::optional<std::string> FromBase64(std::string_view text) {
  // EVP_DecodeBlock skips white space, allows '=' anywhere, and counts padding as data.
  const size_t digits = std::min(text.find('='), text.size());
  const size_t padding = text.size() - digits;
  if (text.size() % 4 != 0 || padding > 2 || text.find_first_not_of('=', digits) != std::string_view::npos) {
    return std::nullopt;
  }
  std::string bytes(text.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(Bytes(bytes), Bytes(text), static_cast<int>(text.size())) !=
      static_cast<int>(bytes.size())) {
    return std::nullopt;
  }
  bytes.resize(bytes.size() - padding);
  return bytes;
}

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
