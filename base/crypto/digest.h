// Hashes and base64, over OpenSSL. Digests are raw bytes, which Hex or Base64 turns into text.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"

struct evp_md_ctx_st;

namespace jankbox {

class Sha256 {
 public:
  Sha256();
  void Add(std::string_view bytes);
  std::string Finish();

  static std::string Of(std::string_view bytes);

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

std::string HmacSha256(std::string_view key, std::string_view message);

std::string Base64(std::string_view bytes);
std::optional<std::string> FromBase64(std::string_view text);

// A digest whose algorithm a peer names, as in tus's Upload-Checksum. It guards against damage, not forgery.
class Checksum {
 public:
  static constexpr const char* kAlgorithms = "sha1,sha256";
  static Result<Checksum> Start(std::string_view algorithm);

  void Add(std::string_view bytes);
  std::string Finish();  // Raw bytes; empty if OpenSSL failed, which matches no digest.

 private:
  Checksum();

  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
  bool failed_ = false;
};

}  // namespace jankbox
