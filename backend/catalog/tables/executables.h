// The only programs that the server replays: those that its operator registered, by the build id that
// devices run. A bundle's log names a build and can never supply one.
#pragma once

#include <string>
#include <vector>

#include "backend/catalog/catalog.h"

namespace jankbox::backend {

extern const char* const kExecutableTables;

inline constexpr const char* kExecutableFolder = "executables";
inline constexpr const char* kLibraryRole = "library";

// One file of one registered build.
struct RegisteredFile {
  std::string build_id;
  std::string role;  // The check that runs it, such as memcheck or asan; or kLibraryRole.
  std::string name;  // The file's base name, by which the loader finds a library.
  std::string key;   // The file's key in the store. No other row shares it.
  std::string sha256;
  uint64_t size = 0;
  Nanos added = 0;
};

Status AddRegisteredFile(Catalog& catalog, const RegisteredFile& file);
Status RemoveBuild(Catalog& catalog, const std::string& build_id);
// Both lists are in order of build id, role and name.
Result<std::vector<RegisteredFile>> FilesOfBuild(Catalog& catalog, const std::string& build_id);
Result<std::vector<RegisteredFile>> ListRegisteredFiles(Catalog& catalog);

}  // namespace jankbox::backend
