#include "replay/ship/patch_reader.h"

#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"
#include "base/text.h"
#include "bundle/read/byte_source.h"

namespace jankbox::ship {
namespace {

constexpr uint64_t kChecksumBytes = 32;

Result<std::string> Gather(const ByteSource& source) {
  std::string bytes;
  JB_TRY(Pour(source, [&](std::string_view piece) {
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
  if (start.size() > name_size && start[name_size] != kPatchMagic.back()) {
    return Fail("the patch has format {}, and this jankbox reads {}: it is damaged, or needs a newer jankbox",
                int{static_cast<uint8_t>(start[name_size])}, int{kPatchMagic.back()});
  }
  return {};
}

Result<PatchFile> Spool(int from, uint64_t most_bytes) {
  PatchFile patch{JB_TRY(MakeUnnamedFile())};
  std::string buffer(128 * kKiB, '\0');
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(from, buffer.data(), buffer.size()));
    if (count < 0) return FailErrno("cannot read the patch");
    if (count == 0) return patch;
    const std::string_view piece(buffer.data(), count);
    if (patch.size == 0) JB_TRY(CheckMagic(piece));
    patch.size += piece.size();
    if (patch.size > most_bytes)
      return Fail("the patch is larger than {}; if you trust it, raise --max-size", FormatSize(most_bytes));
    if (const Status kept = WriteAll(patch.file.get(), piece); !kept)
      return kept.error().In(TemporaryFolder());
  }
}

}  // namespace

Result<PatchFile> ReceivePatch(const std::string& path, uint64_t most_bytes) {
  if (path == "-") {
    if (isatty(STDIN_FILENO) != 0)
      return FailUsage("a terminal would damage the patch; pipe it in, over ssh without -t");
    return Spool(STDIN_FILENO, most_bytes);
  }
  Fd file = JB_TRY(OpenFile(path, O_RDONLY));
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return Spool(file.get(), most_bytes);
  return PatchFile{std::move(file), static_cast<uint64_t>(status.st_size)};
}

Result<PatchReader> PatchReader::Open(const PatchFile& patch) {
  const int fd = patch.file.get();
  JB_TRY(CheckMagic(JB_TRY(Gather(SourceOf(fd, 0, std::min<uint64_t>(patch.size, kPatchMagic.size()))))));
  if (patch.size < kPatchMagic.size() + kChecksumBytes) return DamagedPatch("it is cut short");
  const uint64_t checked = patch.size - kChecksumBytes;
  if (JB_TRY(Gather(SourceOf(fd, checked, kChecksumBytes))) != JB_TRY(PourAndHash(SourceOf(fd, 0, checked))))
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

Result<std::string_view> PatchReader::Next(uint64_t most_bytes) {
  if (unread_.empty()) {
    const Result<std::string_view> piece = content_();
    if (!piece)
      return piece.error().system_code != 0 ? piece.error() : DamagedPatch("it does not decompress");
    unread_ = *piece;
  }
  const std::string_view taken =
      unread_.substr(0, static_cast<size_t>(std::min<uint64_t>(most_bytes, unread_.size())));
  unread_.remove_prefix(taken.size());
  return taken;
}

Result<std::string> PatchReader::Take(uint64_t size) { return Gather(NextResult(size)); }

Result<std::string> PatchReader::TakeWithSize(const char* what, uint64_t most_bytes) {
  uint64_t size = 0;
  std::memcpy(&size, JB_TRY(Take(sizeof size)).data(), sizeof size);
  if (size > most_bytes)
    return DamagedPatch(Format("its {} is larger than {}", what, FormatSize(most_bytes)));
  return Take(size);
}

}  // namespace jankbox::ship
