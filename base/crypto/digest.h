// Digests are raw bytes; Hex or Base64 makes them text.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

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

}  // namespace jankbox
