// A digest whose algorithm a peer names, as in tus's Upload-Checksum. It guards against damage, not forgery.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"

struct evp_md_ctx_st;

namespace jankbox {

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
