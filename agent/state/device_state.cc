#include "agent/state/device_state.h"

#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>

#include "agent/sources/device/system_spec.h"
#include "agent/sources/proc/pid_namespace.h"
#include "base/files.h"
#include "base/random.h"
#include "base/system.h"
#include "base/text.h"
#include "config/key_file.h"
#include "config/state_dir.h"

namespace jankbox::agent {
namespace {

constexpr size_t kMachineIdDigits = 16;

Result<Fd> LockStateDir(const std::string& folder) {
  if (const Status made = MakeFolders(folder); !made)
    return Fail("{}; check agent.state_dir", made.error().message);
  auto lock = OpenFile(folder + "/agent.lock", O_RDWR | O_CREAT);
  if (!lock) return Fail("{}; check agent.state_dir", lock.error().message);
  if (flock(lock->get(), LOCK_EX | LOCK_NB) != 0) {
    return Fail("another agent is using {}; stop it, or give this one another agent.state_dir", folder);
  }
  return lock;
}

bool CanReach(const Account& account, const std::string& folder) {
  const int own_group = setfsgid(account.group);
  const int own_user = setfsuid(account.user);
  const bool opens = static_cast<bool>(OpenFile(folder, O_RDONLY | O_DIRECTORY));
  setfsuid(own_user);
  setfsgid(own_group);
  prctl(PR_SET_DUMPABLE, 0);  // Changing the filesystem ids resets this flag.
  return opens;
}

Status PrepareUploaderDir(const config::Settings::Agent& agent) {
  const std::string folder = config::UploaderDir(agent.state_dir);
  JB_TRY(MakeFolders(folder, 0700));
  if (agent.helper_user.empty()) return {};
  const std::optional<Account> account = FindAccount(agent.helper_user);
  if (!account)
    return Fail("agent.helper_user: there is no user {}; add it, give UID:GID, or leave this empty",
                Quoted(agent.helper_user));
  if (geteuid() != 0 && geteuid() != account->user)
    return Fail("agent.helper_user needs root; run as root, or leave it empty");
  // Change the files' owner too, since an agent with another helper user may have left them. The folder's
  // owner can plant links in it, so no link is followed.
  const Fd opened = JB_TRY(OpenFile(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW));
  std::vector<std::string> names = JB_TRY(ListFolder(".", opened.get()));
  names.emplace_back(".");
  for (const std::string& name : names) {
    if (fchownat(opened.get(), name.c_str(), account->user, account->group, AT_SYMLINK_NOFOLLOW) != 0 &&
        errno != ENOENT) {
      return FailErrno("cannot give {} to agent.helper_user", folder);
    }
  }
  if (!CanReach(*account, folder)) {
    return Fail("agent.helper_user cannot reach {}; let {} search the folders above it", folder,
                agent.helper_user);
  }
  return {};
}

Result<std::vector<uint32_t>> ResolveScope(const config::Settings::Scope& scope) {
  const auto root = static_cast<pid_t>(scope.process_tree);
  if (root < 0 || (root != 0 && kill(root, 0) != 0 && errno == ESRCH)) {
    return Fail("scope.process_tree: there is no process {}; give the pid of a running one",
                scope.process_tree);
  }
  std::vector<uint32_t> devices;
  for (const std::string& name : scope.devices) {
    const auto number = FindDisk(name);
    if (!number) return number.error().In("scope.devices");
    devices.push_back(*number);
  }
  return devices;
}

}  // namespace

std::string NewMachineId() {
  std::string id = RandomHex(kMachineIdDigits);
  std::transform(id.begin(), id.end(), id.begin(), toupper);
  return id;
}

Result<std::string> LoadMachineId(const std::string& state_dir) {
  const std::string path = state_dir + "/machine_id";
  const auto saved = ReadFile(path);
  std::string id(saved ? Trim(*saved) : "");
  if (id.size() == kMachineIdDigits && id.find_first_not_of("0123456789ABCDEF") == std::string::npos)
    return id;
  id = NewMachineId();
  Status kept = MakeFolders(state_dir);
  if (kept) kept = WriteFileDurably(path, id + "\n", 0644);
  if (!kept) return Fail("{}; check agent.state_dir", kept.error().message);
  return id;
}

Status CheckCaFile(const config::Settings::Upload& upload) {
  if (upload.ca_file.empty()) return {};
  const auto readable = ReadFile(upload.ca_file, 16 * kMiB);
  return readable ? Status() : Fail("{}; check upload.ca_file", readable.error().message);
}

Result<DeviceState> DeviceState::Open(const config::Settings& settings) {
  const std::string& folder = settings.agent.state_dir;
  DeviceState state = JB_TRY(Inspect(settings));
  JB_TRY(CheckCaFile(settings.upload));
  state.lock = JB_TRY(LockStateDir(folder));
  state.machine_id = JB_TRY(LoadMachineId(folder));
  state.key = JB_TRY(config::LoadKey(settings));
  JB_TRY(PrepareUploaderDir(settings.agent));
  const config::Consent answer = JB_TRY(config::ReadConsent(folder));
  state.consent =
      answer == config::Consent::kUnanswered ? settings.privacy.consent : answer == config::Consent::kGiven;
  return state;
}

Result<DeviceState> DeviceState::Inspect(const config::Settings& settings) {
  JB_TRY(CheckPidNamespace(settings));
  DeviceState state{.devices = JB_TRY(ResolveScope(settings.scope))};
  state.boot_id = ReadBootId().value_or(RandomHex(32));
  // Ask for disk zero, which does not exist, because asking a real filesystem for its size could block.
  const events::SystemSpec system = ReadSystemSpec({0});
  state.build = system.os_build;
  state.model = system.model.empty() ? system.machine : system.model;
  return state;
}

}  // namespace jankbox::agent
