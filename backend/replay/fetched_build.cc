#include "backend/replay/fetched_build.h"

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/memory_file.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

// The copy is a memory file, so that a crash leaves nothing behind and the sandbox needs none of the server's
// paths.
Result<Fd> FetchRegistered(Store& store, const RegisteredFile& file) {
  Fd copy = JB_TRY(MakeMemoryFile("jankbox-executable"));
  const bundle::ByteSource source = JB_TRY(store.Read(file.key));
  Sha256 hash;
  for (std::string_view piece = JB_TRY(source()); !piece.empty(); piece = JB_TRY(source())) {
    hash.Add(piece);
    JB_TRY(WriteAll(copy.get(), piece));
  }
  if (Hex(hash.Finish()) != file.sha256)
    return Fail("the stored copy of {} is damaged; register it again with exe add", Printable(file.name));
  JB_TRY(SealMemoryFile(copy.get()));
  return copy;
}

}  // namespace

Result<FetchedBuild> FetchBuild(Store& store, const std::vector<RegisteredFile>& files,
                                const RegisteredFile& check, const ReplayJobOptions& options) {
  FetchedBuild build;
  const int executable = build.held.emplace_back(JB_TRY(FetchRegistered(store, check))).get();
  build.options = {
      .executable = Format("/proc/self/fd/{}", executable),
      .memcheck = check.role == "memcheck",
      .stall_timeout = kNever,  // A check makes any program slow, and the time limit still applies.
      .sandbox = {
          .hidden = {options.data_folder}, .limits = options.limits, .user = replay::UnprivilegedUser()}};
  for (const RegisteredFile& file : files) {
    if (file.role != kLibraryRole) continue;
    const int library = build.held.emplace_back(JB_TRY(FetchRegistered(store, file))).get();
    build.options.sandbox.files.push_back({library, Format("{}/{}", replay::kLibrariesInside, file.name)});
  }
  return build;
}

}  // namespace jankbox::backend
