#include "replay/runner/preload.h"

#include "base/files.h"
#include "base/system.h"
#include "replay/runner/executable.h"
#include "replay/sandbox/sandbox.h"

namespace jankbox::replay {
namespace {

Result<std::string> FindLibrary(const std::string& machine, const std::string& file) {
  const std::string prefix = ParentFolder(ParentFolder(ReadLink("/proc/self/exe")));
  const std::string name = machine == ThisMachine() ? file : machine + "/" + file;
  for (const std::string& folder :
       {std::string("lib"), std::string("lib/jankbox"), "lib/" + machine + "-linux-gnu"}) {
    std::string path = Format("{}/{}/{}", prefix, folder, name);
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return Fail("{}/lib/{} is missing; docs/guides/replay.md says how to build it", prefix, name);
}

}  // namespace

Result<std::string> FindShim(const std::string& machine) {
  if (IsAndroid() || sizeof(void*) < 8)
    return Fail("replay works only with glibc on x86-64 and arm64; use such a machine");
  return FindLibrary(machine, "libjankbox-replay.so");
}
Result<std::string> FindSdkLibrary(const std::string& machine) {
  return FindLibrary(machine, "libjankbox.so.0");
}

Result<std::vector<std::string>> EmulatorCommand(const std::string& machine, const std::string& preload) {
  return std::vector<std::string>{JB_TRY(FindSystemProgram("qemu-" + machine, "qemu-user")), "-L",
                                  Format("/usr/{}-linux-gnu", machine), "-E", "LD_PRELOAD=" + preload};
}

}  // namespace jankbox::replay
