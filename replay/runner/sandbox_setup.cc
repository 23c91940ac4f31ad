#include "replay/runner/sandbox_setup.h"

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "replay/log/shim_interface.h"
#include "replay/runner/executable.h"
#include "replay/runner/preload.h"

namespace jankbox::replay {
namespace {

constexpr const char* kProgramInside = "/jankbox/program";
constexpr const char* kShimInside = "/jankbox/lib/libjankbox-replay.so";

// A system path is never mounted: the sandbox either has it already, or has something of its own there.
bool IsSystemPath(const std::string& path) {
  const auto holds = [&](const char* top) { return (path + "/").starts_with(top); };
  return std::ranges::any_of(std::array{"/usr/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/proc/", "/dev/"},
                             holds);
}

Status CopyIn(const std::string& path, const std::string& target, PreparedSandbox& sandbox) {
  const Fd& file = sandbox.files.emplace_back(JB_TRY(OpenFile(path, O_RDONLY)));
  sandbox.spec.files.push_back({file.get(), target});
  return {};
}

Result<std::string> ChooseExecutable(const Program& program, const ReplayOptions& options) {
  const bool recorded = options.executable.empty();
  if (recorded && !options.trust_log) return Fail("no executable was given to replay the log with");
  const std::string& path = recorded ? program.path : options.executable;
  char real[PATH_MAX];
  // An executable that is copied in may be a memory file, which has no real path.
  const char* resolved = options.trust_log ? realpath(path.c_str(), real) : path.c_str();
  if (resolved == nullptr) {
    const Error error = FailErrno("cannot find the executable {}", Printable(path));
    return recorded ? Fail("{}; give a build of it with --exe", error.message) : error;
  }
  const Executable executable = JB_TRY(ReadExecutable(resolved));
  if (recorded && executable.build_id != program.build_id) {
    return Fail(
        "{} is another binary: its build id is {}, and the recorded one's was {}; to try it anyway, use "
        "--exe",
        Printable(path), Quoted(executable.build_id), Quoted(program.build_id));
  }
  if (!executable.dynamic || executable.machine.empty()) {
    return Fail("{} cannot load the shim; use a dynamically linked build for x86-64 or arm64",
                Printable(path));
  }
  return std::string(resolved);
}

// Only ELF files are mounted, so that a log cannot expose a user's other files.
void MountLibraries(const Program& program, const std::string& executable, SandboxSpec& spec) {
  std::set<std::string> paths = {executable};
  for (const std::string& library : program.libraries) {
    if (library.find('/') != std::string::npos) paths.insert(AbsolutePath(library, program.folder));
  }
  for (const std::string& path : paths) {
    if (!IsSystemPath(path) && ReadExecutable(path)) spec.binds.push_back({path, path});
  }
  const bool is_plain = program.folder.starts_with('/') && program.folder.find("/.") == std::string::npos;
  if (is_plain && !IsSystemPath(program.folder)) spec.working_folder = program.folder;
}

// The shim restores the logged environment, but the loader reads its search path before the shim runs.
Status SetLibrarySearch(const Program& program, const ReplayOptions& options, const std::string& machine,
                        PreparedSandbox& sandbox) {
  constexpr std::string_view kSearch = "LD_LIBRARY_PATH=";
  std::vector<std::string> folders;
  for (const std::string& variable : program.environment) {
    if (options.trust_log && variable.starts_with(kSearch))
      folders.push_back(variable.substr(kSearch.size()));
  }
  if (const auto sdk = FindSdkLibrary(machine); sdk && !options.executable.empty()) {
    JB_TRY(CopyIn(*sdk, Format("{}/libjankbox.so.0", kLibrariesInside), sandbox));
    folders.emplace_back(kLibrariesInside);
  }
  if (!folders.empty()) sandbox.spec.environment.push_back(Format("{}{}", kSearch, Join(folders, ":")));
  return {};
}

// The shim keeps the path that it had in recording if possible, because the length of that path changes the
// address of the main thread's descriptor.
Result<std::string> PlaceShim(const ReplayOptions& options, const std::string& machine,
                              PreparedSandbox& sandbox) {
  const std::string path = AbsolutePath(options.shim.empty() ? JB_TRY(FindShim(machine)) : options.shim);
  const bool stays = options.trust_log && path.find_first_of(" :,") == std::string::npos;
  if (stays && !IsSystemPath(path)) sandbox.spec.binds.push_back({path, path});
  if (stays) return path;
  JB_TRY(CopyIn(path, kShimInside, sandbox));
  return kShimInside;
}

Result<std::vector<std::string>> DebuggerCommand(const std::string& shim, SandboxSpec& spec) {
  spec.interactive = true;
  spec.limits.time = kNever;
  spec.environment.emplace_back("ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0:abort_on_error=1");
  for (const char* name : {"TERM", "LANG"}) {
    if (const char* value = std::getenv(name)) spec.environment.push_back(Format("{}={}", name, value));
  }
  return std::vector<std::string>{JB_TRY(FindSystemProgram("gdb", "gdb")),
                                  "-q",
                                  "-iex",
                                  "set debuginfod enabled off",
                                  "-iex",
                                  "set index-cache enabled off",
                                  "-ex",
                                  Format("set environment LD_PRELOAD {}", shim),
                                  "--args"};
}

}  // namespace

Result<PreparedSandbox> PrepareSandbox(const Log& log, const ReplayOptions& options) {
  const Program& program = log.program();
  PreparedSandbox sandbox{options.sandbox};
  SandboxSpec& spec = sandbox.spec;
  std::string executable = JB_TRY(ChooseExecutable(program, options));
  const std::string machine = JB_TRY(ReadExecutable(executable)).machine;

  const std::string shim = JB_TRY(PlaceShim(options, machine, sandbox));
  JB_TRY(SetLibrarySearch(program, options, machine, sandbox));
  if (options.trust_log) {
    MountLibraries(program, executable, spec);
  } else {
    JB_TRY(CopyIn(std::exchange(executable, kProgramInside), kProgramInside, sandbox));
  }
  spec.environment.insert(spec.environment.end(),
                          {"PATH=/usr/bin:/bin", Format("{}={}", kReplayVariable, executable)});

  if (machine != ThisMachine()) {
    if (options.debug || options.memcheck)
      return Fail("{} needs a build for this machine; give one with --exe",
                  options.debug ? "--gdb" : "memcheck");
    spec.command = JB_TRY(EmulatorCommand(machine, shim));
  } else if (options.debug) {
    spec.command = JB_TRY(DebuggerCommand(shim, spec));
  } else {
    spec.environment.push_back(Format("LD_PRELOAD={}", shim));
  }
  spec.command.push_back(executable);
  spec.command.insert(spec.command.end(), program.arguments.begin() + 1, program.arguments.end());
  return sandbox;
}

}  // namespace jankbox::replay
