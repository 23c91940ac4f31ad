#include "agent/sources/proc/pid_namespace.h"

#include <sys/stat.h>

#include "agent/sources/ftrace/trace_instance.h"
#include "base/files.h"

namespace jankbox::agent {

Status CheckSeesKernelIds() {
  constexpr ino_t kInitialNamespace = 0xEFFFFFFC;  // PROC_PID_INIT_INO
  struct stat own {};
  // A kernel with no PID namespaces has no such file.
  if (stat("/proc/self/ns/pid", &own) != 0 || own.st_ino == kInitialNamespace) return {};
  return Fail(
      "this process is inside a PID namespace, where the kernel's events match no thread; run it in the "
      "host's, as with docker run --pid=host, or turn kernel.enabled and atrace.enabled off");
}

Status CheckPidNamespace(const config::Settings& settings) {
  Status outermost = CheckSeesKernelIds();
  if (outermost) return {};
  if (settings.kernel.enabled || settings.atrace.enabled) {
    const Result<Fd> tracefs = OpenTracefs(settings.kernel.tracefs);
    if (tracefs && faccessat(tracefs->get(), "instances", W_OK, AT_EACCESS) == 0) return outermost;
  }
  if (ReadLink("/proc/self") != std::to_string(getpid()))
    return Fail(
        "/proc belongs to another PID namespace than this process; mount its own, as with unshare "
        "--mount-proc");
  return {};
}

}  // namespace jankbox::agent
