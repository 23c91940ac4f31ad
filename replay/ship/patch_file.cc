#include "replay/ship/patch_file.h"

#include <sys/stat.h>
#include <zstd.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/text.h"
#include "bundle/read/byte_source.h"

namespace jankbox::ship {
namespace {

// Level 19 costs a small device about a second for each MiB. Neither level needs a larger window than the
// reader allows.
int LevelFor(uint64_t bytes) { return bytes <= kMiB ? 19 : 6; }

class PatchEncoder {
 public:
  PatchEncoder(int fd, uint64_t max_bytes)
      : fd_(fd), max_bytes_(max_bytes), context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {}

  uint64_t size() const { return size_; }

  Status Begin(std::string_view magic, uint64_t content_bytes) {
    if (!context_) return SystemError(ENOMEM, "cannot start zstd");
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, LevelFor(content_bytes));
    ZSTD_CCtx_setPledgedSrcSize(context_.get(), content_bytes);
    return Emit(magic);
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
    if (size_ > max_bytes_) return Fail("the patch is too large");
    const Status written = WriteAll(fd_, bytes);
    return written ? written : written.error().In("the patch's draft in " + TemporaryFolder());
  }

  int fd_;
  uint64_t max_bytes_;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context_;
  std::string buffer_ = std::string(ZSTD_CStreamOutSize(), '\0');
  Sha256 digest_;
  uint64_t size_ = 0;
};

Status EncodePatch(const Manifest& manifest, std::string_view log, const ResultReader& read_result,
                   PatchEncoder& out) {
  const std::string encoded = EncodeManifest(manifest);
  uint64_t content_bytes = 2 * sizeof(uint64_t) + encoded.size() + log.size();
  std::string magic(kPatchMagic);
  for (const auto& [path, entry] : manifest.entries) {
    content_bytes += entry.source == Entry::kPatch ? entry.after.size : 0;
    if (!entry.metadata_change.empty()) magic.back() = kFormatWithMetadata;
  }
  JB_TRY(out.Begin(magic, content_bytes));
  JB_TRY(out.AddWithSize(encoded));
  JB_TRY(out.AddWithSize(log));
  const ByteSink sink = [&](std::string_view bytes) { return out.Add(bytes); };
  for (const auto& [path, entry] : manifest.entries) {
    if (entry.source == Entry::kPatch) JB_TRY(read_result(path, entry.after, sink));
  }
  return out.End();
}

constexpr uint64_t kChecksumBytes = 32;

Result<std::string> ReadWhole(const ByteSource& source) {
  std::string bytes;
  JB_TRY(CopyBytes(source, [&](std::string_view piece) {
    bytes += piece;
    return Status();
  }));
  return bytes;
}

Status CheckMagic(std::string_view start) {
  const size_t name_size = kPatchMagic.size() - 1;
  if (start.empty()) return Fail("the patch is empty; if it came through a pipe, pack has failed");
  if (!kPatchMagic.starts_with(start.substr(0, name_size)))
    return Fail("this is not a patch; make one with jankbox ship pack");
  if (start.size() > name_size && start[name_size] != kPatchMagic.back() &&
      start[name_size] != kFormatWithMetadata) {
    return Fail(
        "the patch has format {}, and this jankbox reads up to {}: it is damaged, or needs a newer jankbox",
        int{static_cast<uint8_t>(start[name_size])}, int{kFormatWithMetadata});
  }
  return {};
}

Result<PatchFile> CopyToUnnamedFile(int from, uint64_t max_bytes) {
  PatchFile patch{JB_TRY(MakeUnnamedFile())};
  std::string buffer(128 * kKiB, '\0');
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(from, buffer.data(), buffer.size()));
    if (count < 0) return FailErrno("cannot read the patch");
    if (count == 0) return patch;
    const std::string_view piece(buffer.data(), count);
    if (patch.size == 0) JB_TRY(CheckMagic(piece));
    patch.size += piece.size();
    if (patch.size > max_bytes)
      return Fail("the patch is larger than {}; if you trust it, raise --max-size", FormatSize(max_bytes));
    if (const Status kept = WriteAll(patch.file.get(), piece); !kept)
      return kept.error().In(TemporaryFolder());
  }
}

}  // namespace

Result<std::optional<PatchFile>> WritePatch(const Manifest& manifest, std::string_view log,
                                            const ResultReader& read_result, uint64_t max_bytes) {
  Fd file = JB_TRY(MakeUnnamedFile());
  PatchEncoder out(file.get(), max_bytes);
  const Status encoded = EncodePatch(manifest, log, read_result, out);
  if (out.size() > max_bytes) return std::optional<PatchFile>();
  JB_TRY(encoded);
  return std::optional<PatchFile>(PatchFile{std::move(file), out.size()});
}

Result<PatchFile> ReceivePatch(const std::string& path, uint64_t max_bytes) {
  if (path == "-") {
    if (isatty(STDIN_FILENO) != 0)
      return FailUsage("a terminal would damage the patch; pipe it in, over ssh without -t");
    return CopyToUnnamedFile(STDIN_FILENO, max_bytes);
  }
  Fd file = JB_TRY(OpenFile(path, O_RDONLY));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode))
    return CopyToUnnamedFile(file.get(), max_bytes);
  return PatchFile{std::move(file), static_cast<uint64_t>(status.st_size)};
}

Result<PatchReader> PatchReader::Open(const PatchFile& patch) {
  const int fd = patch.file.get();
  JB_TRY(CheckMagic(JB_TRY(ReadWhole(SourceOf(fd, 0, std::min<uint64_t>(patch.size, kPatchMagic.size()))))));
  if (patch.size < kPatchMagic.size() + kChecksumBytes) return DamagedPatch("it is cut short");
  const uint64_t checked = patch.size - kChecksumBytes;
  if (JB_TRY(ReadWhole(SourceOf(fd, checked, kChecksumBytes))) !=
      JB_TRY(CopyAndHash(SourceOf(fd, 0, checked))))
    return DamagedPatch("its checksum does not match, so it was cut short or altered");

  PatchReader reader;
  reader.content_ =
      bundle::ZstdSource(SourceOf(fd, kPatchMagic.size(), checked - kPatchMagic.size()), "patch");
  reader.manifest_ = JB_TRY(DecodeManifest(JB_TRY(reader.TakeWithSize("manifest", kMaxManifestBytes))));
  std::string log = JB_TRY(reader.TakeWithSize("log", reader.manifest_.operation ? kMaxLogBytes : 0));
  if (!reader.manifest_.operation) return reader;
  Result<replay::Log> parsed = replay::Log::Parse(std::move(log));
  if (!parsed) return DamagedPatch(parsed.error().message);
  reader.log_ = std::move(*parsed);
  return reader;
}

ByteSource PatchReader::NextResult(uint64_t size) {
  return [this, size]() mutable -> Result<std::string_view> {
    if (size == 0) return std::string_view();
    const std::string_view piece = JB_TRY(Next(size));
    if (piece.empty()) return DamagedPatch("it holds less than its manifest says");
    size -= piece.size();
    return piece;
  };
}

Status PatchReader::Finish() {
  return JB_TRY(Next(1)).empty() ? Status() : DamagedPatch("it holds more than its manifest says");
}

Result<std::string_view> PatchReader::Next(uint64_t max_bytes) {
  if (unread_.empty()) {
    const Result<std::string_view> piece = content_();
    if (!piece)
      return piece.error().system_code != 0 ? piece.error() : DamagedPatch("it does not decompress");
    unread_ = *piece;
  }
  const std::string_view taken =
      unread_.substr(0, static_cast<size_t>(std::min<uint64_t>(max_bytes, unread_.size())));
  unread_.remove_prefix(taken.size());
  return taken;
}

Result<std::string> PatchReader::Take(uint64_t size) { return ReadWhole(NextResult(size)); }

Result<std::string> PatchReader::TakeWithSize(const char* what, uint64_t max_bytes) {
  uint64_t size = 0;
  std::memcpy(&size, JB_TRY(Take(sizeof size)).data(), sizeof size);
  if (size > max_bytes) return DamagedPatch(Format("its {} is larger than {}", what, FormatSize(max_bytes)));
  return Take(size);
}

}  // namespace jankbox::ship
