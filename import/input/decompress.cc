#include "import/input/decompress.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <memory>
#include <span>
#include <utility>

#include "base/units.h"

namespace jankbox::importer {
namespace {

struct CodecStep {
  size_t made = 0;
  bool at_boundary = false;  // The input may end here.
  const char* fault = nullptr;
};

class ZlibCodec {
 public:
  static constexpr int kEitherHeader = 32;

  ZlibCodec() : ready_(inflateInit2(&stream_, MAX_WBITS + kEitherHeader) == Z_OK) {}
  ZlibCodec(const ZlibCodec&) = delete;
  ~ZlibCodec() { inflateEnd(&stream_); }

  CodecStep Run(std::string_view& input, std::span<char> output) {
    if (!ready_) return {.fault = "no memory"};
    if (state_ == State::kBetween && !input.empty()) {
      state_ = input[0] == '\x1f' && inflateReset(&stream_) == Z_OK ? State::kInside : State::kTrailer;
    }
    if (state_ != State::kInside) {
      input = {};
      return {.at_boundary = true};
    }
    const auto offered = static_cast<uInt>(std::min<size_t>(input.size(), kGiB));
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = offered;
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int code = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(offered - stream_.avail_in);
    if (code == Z_STREAM_END) state_ = State::kBetween;
    const bool sound = code == Z_OK || code == Z_STREAM_END || code == Z_BUF_ERROR;
    const char* fault = stream_.msg != nullptr ? stream_.msg : zError(code);
    return {output.size() - stream_.avail_out, code == Z_STREAM_END, sound ? nullptr : fault};
  }

 private:
  enum class State { kInside, kBetween, kTrailer };

  z_stream stream_{};
  const bool ready_;
  State state_ = State::kInside;
};

class ZstdCodec {
 public:
  CodecStep Run(std::string_view& input, std::span<char> output) {
    if (!context_) return {.fault = "no memory"};
    ZSTD_inBuffer from = {input.data(), input.size(), 0};
    ZSTD_outBuffer to = {output.data(), output.size(), 0};
    const size_t left = ZSTD_decompressStream(context_.get(), &to, &from);
    input.remove_prefix(from.pos);
    return {to.pos, left == 0, ZSTD_isError(left) ? ZSTD_getErrorName(left) : nullptr};
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

template <class Codec>
class Decompressor {
 public:
  explicit Decompressor(bundle::ByteSource compressed) : compressed_(std::move(compressed)) {}

  Result<std::string_view> Next() {
    while (last_.fault == nullptr) {
      const bool holds_output = last_.made == sizeof output_ && !last_.at_boundary;
      if (input_.empty() && !holds_output) {
        input_ = JB_TRY(compressed_());
        if (input_.empty() && last_.at_boundary) return std::string_view();
        if (input_.empty()) return Fail("the compressed data is cut short");
      }
      last_ = codec_.Run(input_, output_);
      if (last_.made > 0) return std::string_view(output_, last_.made);
    }
    return Fail("it does not decompress ({})", last_.fault);
  }

 private:
  bundle::ByteSource compressed_;
  Codec codec_;
  std::string_view input_;
  CodecStep last_;
  char output_[128 * kKiB];
};

template <class Codec>
bundle::ByteSource DecompressedBy(bundle::ByteSource compressed) {
  return [decompressor = std::make_shared<Decompressor<Codec>>(std::move(compressed))] {
    return decompressor->Next();
  };
}

}  // namespace

bundle::ByteSource Inflated(bundle::ByteSource compressed) {
  return DecompressedBy<ZlibCodec>(std::move(compressed));
}

bundle::ByteSource Unzstd(bundle::ByteSource compressed) {
  return DecompressedBy<ZstdCodec>(std::move(compressed));
}

}  // namespace jankbox::importer
