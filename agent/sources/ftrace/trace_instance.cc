#include "agent/sources/ftrace/trace_instance.h"

#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <csignal>
#include <optional>
#include <thread>

#include "base/files.h"
#include "base/text.h"

namespace jankbox::agent {
namespace {

constexpr const char* kUsualTracefs = "/sys/kernel/tracing";

Result<Fd> OpenIfTracefs(const std::string& path) {
  Fd root = JB_TRY(OpenFile(path, O_RDONLY | O_DIRECTORY));
  if (faccessat(root.get(), "instances", F_OK, 0) != 0) return Fail("{} is not a mounted tracefs", path);
  return root;
}

// Run on a thread of its own: the mount namespace is that thread's alone, and ends with it.
Result<Fd> MountTracefsPrivately() {
  if (unshare(CLONE_NEWNS) != 0 || mount(nullptr, "/sys", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
      mount("tracefs", kUsualTracefs, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0) {
    if (errno == EPERM) return Fail("tracefs needs root; run this as root");
    return FailErrno("this kernel needs CONFIG_FTRACE and sysfs: cannot mount tracefs");
  }
  return OpenIfTracefs(kUsualTracefs);
}

bool NamesAnotherLiveProcess(std::string_view text) {
  const pid_t pid = ParseNumber<pid_t>(text.substr(0, text.find('-'))).value_or(0);
  return pid > 0 && pid != getpid() && (kill(pid, 0) == 0 || errno == EPERM);
}

}  // namespace

Result<Fd> OpenTracefs(const std::string& path) {
  if (!path.empty()) {
    auto root = OpenIfTracefs(path);
    if (!root) return Fail("{}; check kernel.tracefs", root.error().message);
    return root;
  }
  for (const char* usual : {kUsualTracefs, "/sys/kernel/debug/tracing"}) {
    // Looking inside debugfs would mount tracefs there for everyone, so the old place is for old kernels.
    if (auto root = OpenIfTracefs(usual)) return root;
    if (access(kUsualTracefs, F_OK) == 0) break;
  }
  std::optional<Result<Fd>> mounted;
  std::thread([&] { mounted.emplace(MountTracefsPrivately()); }).join();
  return std::move(*mounted);
}

void RemoveUnusedInstances(const std::string& tracefs_path, std::string_view prefix) {
  const auto tracefs = OpenTracefs(tracefs_path);
  if (!tracefs) return;
  const auto names = ListFolder("instances", tracefs->get());
  if (!names) return;
  for (const std::string& name : *names) {
    // The kernel protects an instance only once its owner has opened it, so a starting owner needs this
    // check.
    if (!name.starts_with(prefix) || NamesAnotherLiveProcess(name.substr(prefix.size()))) continue;
    unlinkat(tracefs->get(), ("instances/" + name).c_str(), AT_REMOVEDIR);
  }
}

Result<std::unique_ptr<TraceInstance>> TraceInstance::Create(Fd tracefs, const std::string& name,
                                                             uint64_t bytes_per_cpu) {
  const std::string path = "instances/" + name;
  if (unlinkat(tracefs.get(), path.c_str(), AT_REMOVEDIR) != 0 && errno == EBUSY) {
    return Fail("the ftrace instance {} is in use; give this agent another agent.instance", name);
  }
  if (mkdirat(tracefs.get(), path.c_str(), 0750) != 0) {
    if (errno == EACCES || errno == EPERM) return Fail("tracefs needs root; run this as root");
    return FailErrno("cannot make the ftrace instance {}", name);
  }
  std::unique_ptr<TraceInstance> instance(new TraceInstance(std::move(tracefs), path));
  instance->folder_ = JB_TRY(OpenFile(path, O_RDONLY | O_DIRECTORY, 0, instance->tracefs_.get()));
  instance->free_buffer_ = JB_TRY(OpenFile("free_buffer", O_WRONLY, 0, instance->folder()));
  JB_TRY(instance->Write("tracing_on", "0"));
  JB_TRY(instance->Write("trace_clock", "mono"));
  JB_TRY(instance->Write("trace_options", "disable_on_free"));
  // Options start as the top level's. Only an overwriting ring marks where it lost events.
  JB_TRY(instance->Write("trace_options", "overwrite"));
  if (const Status sized = instance->Write("buffer_size_kb", std::to_string(bytes_per_cpu / kKiB)); !sized) {
    return Fail("{}; lower kernel.buffer_size", sized.error().message);
  }
  return instance;
}

TraceInstance::~TraceInstance() {
  free_buffer_.Reset();
  folder_.Reset();
  unlinkat(tracefs_.get(), path_.c_str(), AT_REMOVEDIR);
}

Status TraceInstance::Write(const std::string& file, std::string_view value) const {
  const Fd fd = JB_TRY(OpenFile(file, O_WRONLY, 0, folder()));
  if (const Status written = WriteAll(fd.get(), value); !written)
    return written.error().In("ftrace's " + file);
  return {};
}

Result<std::string> TraceInstance::Read(const std::string& file) const {
  return ReadFile(file, kMiB, folder());
}

Result<std::string> TraceInstance::ReadShared(const std::string& file) const {
  return ReadFile(file, kMiB, tracefs_.get());
}

}  // namespace jankbox::agent
