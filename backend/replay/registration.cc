#include "backend/replay/registration.h"

#include <algorithm>

#include "backend/catalog/tables/replays.h"
#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/log.h"
#include "base/memory_file.h"
#include "base/random.h"
#include "base/text.h"
#include "replay/runner/executable.h"

namespace jankbox::backend {
namespace {

struct InputFile {
  std::string path;
  std::string role;
  Mapping content;
};

std::string FileNameOf(const std::string& path) { return ValidUtf8(path.substr(path.rfind('/') + 1)); }

bool ContainsName(std::string_view elf, std::string_view name) {
  return memmem(elf.data(), elf.size(), name.data(), name.size()) != nullptr;
}

// Instrumented code names its sanitizer's entry points. Clang links ASan's and TSan's runtimes in, and those
// hold UBSan's too, so UBSan is tested last.
std::string CheckFor(std::string_view elf) {
  if (ContainsName(elf, "__tsan_init")) return "tsan";
  if (ContainsName(elf, "__asan_init")) return "asan";
  return ContainsName(elf, "__ubsan_handle_") ? "ubsan" : "memcheck";
}

Result<InputFile> ReadInputFile(const std::string& path, bool is_library) {
  const Fd file = JB_TRY(OpenFile(path, O_RDONLY));
  auto content = Mapping::ReadWholeFile(file.get());
  if (!content || !content->bytes().starts_with("\177ELF"))
    return Fail("{} is not an executable or library; give the compiled file itself", Printable(path));
  const std::string role = is_library ? kLibraryRole : CheckFor(content->bytes());
  const replay::Executable facts = JB_TRY(replay::ReadExecutable(path));
  if (facts.machine != replay::ThisMachine() || !(facts.dynamic || is_library)) {
    return Fail("this machine cannot check {}; give a dynamically linked build for {} with --exe",
                Printable(path), replay::ThisMachine());
  }
  if (!is_library && !ContainsName(content->bytes(), ".debug_line"))
    Log("{} has no line numbers, so neither will its findings; build it with -g", Printable(path));
  return InputFile{path, role, std::move(*content)};
}

Result<std::vector<InputFile>> ReadInputFiles(const BuildToRegister& build) {
  std::vector<InputFile> files;
  if (build.memcheck || build.other_builds.empty())
    files.push_back(JB_TRY(ReadInputFile(build.executable, false)));
  if (build.memcheck && files[0].role != "memcheck")
    return Fail("{} is built with {}, which memcheck cannot run", Printable(build.executable), files[0].role);
  for (const std::string& path : build.other_builds) files.push_back(JB_TRY(ReadInputFile(path, false)));
  for (const std::string& path : build.libraries) files.push_back(JB_TRY(ReadInputFile(path, true)));
  for (auto file = files.begin(); file != files.end(); ++file) {
    const auto twin = std::find_if(files.begin(), file, [&](const InputFile& other) {
      return other.role == file->role &&
             (file->role != kLibraryRole || FileNameOf(other.path) == FileNameOf(file->path));
    });
    if (twin != file) {
      return FailUsage("{} and {} would both be the build's {}; give one of them", Printable(twin->path),
                       Printable(file->path), file->role == kLibraryRole ? "library" : file->role + " check");
    }
  }
  return files;
}

Result<RegisteredFile> StoreInputFile(Store& store, const InputFile& file, const std::string& build_id,
                                      Nanos now) {
  const std::string_view bytes = file.content.bytes();
  const std::string key = Format("{}/{}", kExecutableFolder, RandomHex(32));
  const std::unique_ptr<Store::Draft> draft = JB_TRY(store.NewDraft());
  JB_TRY(draft->Append(bytes));
  JB_TRY(draft->Commit(key));
  return RegisteredFile{build_id,     file.role, FileNameOf(file.path), key, Hex(Sha256::Of(bytes)),
                        bytes.size(), now};
}

// A failure is ignored: an object that the catalog no longer refers to is harmless.
void DiscardFiles(Store& store, const std::vector<RegisteredFile>& files) {
  for (const RegisteredFile& file : files) (void)store.Remove(file.key);
}

}  // namespace

Result<Registered> RegisterBuild(Catalog& catalog, Store& store, const BuildToRegister& build,
                                 const Actor& actor) {
  const std::vector<InputFile> inputs = JB_TRY(ReadInputFiles(build));
  const std::string build_id = JB_TRY(replay::ReadExecutable(build.executable)).build_id;
  if (build_id.empty())
    return Fail("{} has no build id; link it with -Wl,--build-id", Printable(build.executable));
  Registered registered;
  for (const InputFile& file : inputs)
    registered.files.push_back(JB_TRY(StoreInputFile(store, file, build_id, actor.now)));

  std::vector<RegisteredFile> replaced;
  JB_TRY(catalog.Transact([&]() -> Status {
    replaced = JB_TRY(FilesOfBuild(catalog, build_id));
    JB_TRY(RemoveBuild(catalog, build_id));
    for (const RegisteredFile& file : registered.files) JB_TRY(AddRegisteredFile(catalog, file));
    registered.bundles_enqueued = JB_TRY(EnqueueReplaysOfBuild(catalog, build_id, actor.now));
    return RecordAction(catalog, actor, "exe.add", build_id, FileNameOf(build.executable));
  }));
  DiscardFiles(store, replaced);
  return registered;
}

Status UnregisterBuild(Catalog& catalog, Store& store, const std::string& build_id, const Actor& actor) {
  std::vector<RegisteredFile> files;
  JB_TRY(catalog.Transact([&]() -> Status {
    files = JB_TRY(FilesOfBuild(catalog, build_id));
    if (files.empty()) return Fail("no build {} is registered; see exe list", Quoted(build_id));
    JB_TRY(RemoveBuild(catalog, build_id));
    return RecordAction(catalog, actor, "exe.remove", build_id);
  }));
  DiscardFiles(store, files);
  return {};
}

}  // namespace jankbox::backend
