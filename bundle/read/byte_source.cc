#include "bundle/read/byte_source.h"

#include <sys/stat.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <memory>
#include <utility>

#include "base/files.h"
#include "base/units.h"
#include "bundle/read/damage.h"

namespace jankbox::bundle {
namespace {

// A frame says how much memory its reader must set aside. 8 MiB serves every level up to 19.
constexpr int kMaxWindowLog = 23;

class ZstdDecoder {
 public:
  ZstdDecoder(ByteSource compressed, std::string file_name)
      : compressed_(std::move(compressed)),
        file_name_(std::move(file_name)),
        context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
    if (context_) ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, kMaxWindowLog);
  }

  Result<std::string_view> Next() {
    if (!context_) return SystemError(ENOMEM, "cannot start zstd");
    ZSTD_outBuffer output = {piece_, sizeof piece_, 0};
    while (output.pos == 0) {
      if (input_.pos == input_.size && !holds_output_) {
        const std::string_view piece = JB_TRY(compressed_());
        if (piece.empty() && !frame_ended_) return Damaged("{} stops inside a zstd frame", file_name_);
        if (piece.empty()) break;
        input_ = {piece.data(), piece.size(), 0};
      }
      const size_t left = ZSTD_decompressStream(context_.get(), &output, &input_);
      if (ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation)
        return SystemError(ENOMEM, "cannot run zstd");
      if (ZSTD_isError(left))
        return Damaged("{} does not decompress ({})", file_name_, ZSTD_getErrorName(left));
      frame_ended_ = left == 0;
      holds_output_ = !frame_ended_ && output.pos == output.size;
    }
    return std::string_view(piece_, output.pos);
  }

 private:
  ByteSource compressed_;
  std::string file_name_;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_;
  ZSTD_inBuffer input_ = {};
  bool frame_ended_ = false;
  bool holds_output_ = false;
  char piece_[128 * kKiB];
};

}  // namespace

ByteSource ZstdSource(ByteSource compressed, std::string file_name) {
  return [decoder = std::make_shared<ZstdDecoder>(std::move(compressed), std::move(file_name))] {
    return decoder->Next();
  };
}

ByteSource MemorySource(std::string_view bytes) {
  return [bytes]() mutable -> Result<std::string_view> { return std::exchange(bytes, {}); };
}

Result<ByteSource> FileSource(const std::string& path) {
  struct OpenBundle {
    Fd fd;
    char piece[64 * kKiB];
  };
  const auto file = std::make_shared<OpenBundle>();
  file->fd.Reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts;
  if (!file->fd || fstat(file->fd.get(), &facts) != 0) {
    Error error = FailErrno("cannot open it");
    error.message += error.system_code == EACCES ? "; run as a user who may read it" : "; check the path";
    return error;
  }
  if (S_ISDIR(facts.st_mode)) return Error{"it is a folder; name a bundle's .tar file", EISDIR};
  return ByteSource([file]() -> Result<std::string_view> {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file->fd.get(), file->piece, sizeof file->piece));
    if (size < 0) return FailErrno("cannot read it");
    return std::string_view(file->piece, size);
  });
}

}  // namespace jankbox::bundle
