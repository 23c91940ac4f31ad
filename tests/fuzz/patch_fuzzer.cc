// A patch is hostile: as a file, as the content of its zstd frame, and as a manifest.
#include <cstdlib>
#include <string>

#include "base/crypto/digest.h"
#include "base/memory_file.h"
#include "replay/ship/manifest.h"
#include "replay/ship/patch_file.h"

namespace jankbox::ship {
namespace {

// What apply relies on, said another way than the decoder says it.
void CheckPromises(const Manifest& manifest) {
  for (const auto& [path, entry] : manifest.entries) {
    const std::string framed = "/" + path + "/";
    for (const char* forbidden : {"//", "/./", "/../", "/.jankbox-ship/"}) {
      if (framed.find(forbidden) != std::string::npos) std::abort();
    }
    const Entry* folder = manifest.Find(FolderOf(path));
    if (entry.after.exists() && folder != nullptr && folder->after.kind != Item::kFolder) std::abort();
    if (entry.source == Entry::kReplay && entry.copy >= manifest.operation->copies.size()) std::abort();
    if ((entry.after.mode & 04000) != 0) std::abort();
  }
  if (!DecodeManifest(EncodeManifest(manifest)) || Summary::Of(manifest, 0).Text().empty()) std::abort();
}

void ReadWholePatch(const std::string& bytes) {
  const PatchFile file{MakeSealedMemoryFile("patch", bytes).Take(), bytes.size()};
  Result<PatchReader> patch = PatchReader::Open(file);
  if (!patch) return;
  CheckPromises(patch->manifest());
  if (patch->log().has_value() != patch->manifest().operation.has_value()) std::abort();
  for (const auto& [path, entry] : patch->manifest().entries) {
    if (entry.source == Entry::kPatch && !CopyAndHash(patch->NextResult(entry.after.size))) return;
  }
  (void)patch->Finish();
}

// No fuzzer would find a checksum, or sizes that add up.
std::string PatchAround(const std::string& frame) {
  const std::string checked = std::string(kPatchMagic) + frame;
  return checked + Sha256::Of(checked);
}

// A zstd frame with a window of 128 KiB and one raw block.
std::string FrameAround(const std::string& content) {
  const auto block = static_cast<uint32_t>(content.size() << 3 | 1);
  return std::string("\x28\xB5\x2F\xFD\0\x38", 6).append(reinterpret_cast<const char*>(&block), 3) + content;
}

std::string WithSize(const std::string& bytes) {
  const uint64_t size = bytes.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof size) + bytes;
}

}  // namespace
}  // namespace jankbox::ship

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace jankbox::ship;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  if (const auto manifest = DecodeManifest(bytes)) CheckPromises(*manifest);
  ReadWholePatch(bytes);
  ReadWholePatch(PatchAround(bytes));
  ReadWholePatch(PatchAround(FrameAround(bytes)));
  ReadWholePatch(PatchAround(FrameAround(WithSize(bytes) + WithSize("") + bytes)));
  return 0;
}
