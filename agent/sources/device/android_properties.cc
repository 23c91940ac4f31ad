#include "agent/sources/device/android_properties.h"

#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <mutex>

#include "base/clock.h"
#include "base/files.h"
#include "base/spawn.h"
#include "base/text.h"
#include "events/build_fingerprint.h"

namespace jankbox::agent {

Result<std::string> RunAndroidTool(const std::vector<std::string>& command) {
  constexpr Nanos kTimeout = kMinute;
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return FailErrno("cannot make a pipe");
  const Fd output(ends[0]);
  Fd childs_end(ends[1]);
  SpawnOptions options;
  options.descriptors[STDOUT_FILENO] = childs_end.get();
  const pid_t pid = JB_TRY(Spawn(command, options));
  childs_end.Reset();

  // Android's tools print less than a pipe holds, so they can exit before anything is read.
  pollfd closed{.fd = output.get(), .events = 0};
  if (poll(&closed, 1, kTimeout / kMillisecond) == 0) kill(pid, SIGKILL);
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid || status != 0)
    return Fail("{} failed", Join(command, " "));
  const std::string printed = JB_TRY(ReadAll(output.get(), 64 * kKiB));
  return std::string(Trim(printed));
}

std::string ReadAndroidProperty(const std::string& name) {
  // Cache the values: these properties never change, and the spec is read again at every trigger.
  static std::mutex mutex;
  static std::map<std::string, std::string> known;
  const std::lock_guard lock(mutex);
  if (const auto entry = known.find(name); entry != known.end()) return entry->second;
  const Result<std::string> value = GetAndroidProperty(name);
  return value ? known[name] = *value : std::string();
}

void AddAndroidProperties(const PropertyReader& read, events::SystemSpec& spec) {
  const auto take = [](std::string value, std::string& member) {
    if (!value.empty()) member = std::move(value);
  };
  take(events::WithoutBuilder(read("ro.build.fingerprint")), spec.os_build);
  take(read("ro.product.manufacturer"), spec.manufacturer);
  take(read("ro.product.model"), spec.model);
  spec.android = {.release = read("ro.build.version.release"),
                  .sdk = ParseNumber<uint32_t>(read("ro.build.version.sdk")).value_or(0),
                  .device = read("ro.product.device"),
                  .abi = read("ro.product.cpu.abi"),
                  .soc_manufacturer = read("ro.soc.manufacturer"),
                  .soc_model = read("ro.soc.model")};
}

}  // namespace jankbox::agent
