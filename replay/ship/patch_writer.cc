#include "replay/ship/patch_writer.h"

#include <zstd.h>

#include <memory>

#include "base/crypto/digest.h"
#include "base/files.h"

namespace jankbox::ship {
namespace {

// Level 19 costs a small device about a second for each MiB. Neither level needs a larger window than the
// reader allows.
int LevelFor(uint64_t bytes) { return bytes <= kMiB ? 19 : 6; }

class PatchEncoder {
 public:
  PatchEncoder(int fd, uint64_t most_bytes)
      : fd_(fd), most_bytes_(most_bytes), context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {}

  uint64_t size() const { return size_; }

  Status Begin(uint64_t content_bytes) {
    if (!context_) return SystemError(ENOMEM, "cannot start zstd");
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, LevelFor(content_bytes));
    ZSTD_CCtx_setPledgedSrcSize(context_.get(), content_bytes);
    return Emit(kPatchMagic);
  }

  Status Add(std::string_view bytes, ZSTD_EndDirective directive = ZSTD_e_continue) {
    ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
    for (bool more = true; more;) {
      ZSTD_outBuffer output{buffer_.data(), buffer_.size(), 0};
      const size_t left = ZSTD_compressStream2(context_.get(), &output, &input, directive);
      if (ZSTD_isError(left)) return Fail("cannot compress the patch: {}", ZSTD_getErrorName(left));
      JB_TRY(Emit({buffer_.data(), output.pos}));
      more = directive == ZSTD_e_end ? left != 0 : input.pos < input.size;
    }
    return {};
  }

  Status AddWithSize(std::string_view bytes) {
    const uint64_t size = bytes.size();
    JB_TRY(Add({reinterpret_cast<const char*>(&size), sizeof size}));
    return Add(bytes);
  }

  Status End() {
    JB_TRY(Add({}, ZSTD_e_end));
    return Write(digest_.Finish());
  }

 private:
  Status Emit(std::string_view bytes) {
    digest_.Add(bytes);
    return Write(bytes);
  }

  Status Write(std::string_view bytes) {
    size_ += bytes.size();
    if (size_ > most_bytes_) return Fail("the patch is too large");
    const Status written = WriteAll(fd_, bytes);
    return written ? written : written.error().In("the patch's draft in " + TemporaryFolder());
  }

  int fd_;
  uint64_t most_bytes_;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context_;
  std::string buffer_ = std::string(ZSTD_CStreamOutSize(), '\0');
  Sha256 digest_;
  uint64_t size_ = 0;
};

Status EncodePatch(const Manifest& manifest, std::string_view log, const ResultReader& read_result,
                   PatchEncoder& out) {
  const std::string encoded = EncodeManifest(manifest);
  uint64_t content_bytes = 2 * sizeof(uint64_t) + encoded.size() + log.size();
  for (const auto& [path, entry] : manifest.entries)
    content_bytes += entry.source == Entry::kPatch ? entry.after.size : 0;
  JB_TRY(out.Begin(content_bytes));
  JB_TRY(out.AddWithSize(encoded));
  JB_TRY(out.AddWithSize(log));
  const ByteSink sink = [&](std::string_view bytes) { return out.Add(bytes); };
  for (const auto& [path, entry] : manifest.entries) {
    if (entry.source == Entry::kPatch) JB_TRY(read_result(path, entry.after, sink));
  }
  return out.End();
}

}  // namespace

Result<std::optional<PatchFile>> WritePatch(const Manifest& manifest, std::string_view log,
                                            const ResultReader& read_result, uint64_t most_bytes) {
  Fd file = JB_TRY(MakeUnnamedFile());
  PatchEncoder out(file.get(), most_bytes);
  const Status encoded = EncodePatch(manifest, log, read_result, out);
  if (out.size() > most_bytes) return std::optional<PatchFile>();
  JB_TRY(encoded);
  return std::optional<PatchFile>(PatchFile{std::move(file), out.size()});
}

}  // namespace jankbox::ship
