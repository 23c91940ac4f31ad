#include "replay/dual/device/admission.h"

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "base/text.h"
#include "config/state_dir.h"
#include "replay/runner/executable.h"
#include "replay/runner/record.h"

namespace jankbox::replay {

// A dual run sends all that the program reads, so it needs the consent of the device's owner.
Status CheckConsent(const config::Settings& settings) {
  const config::Consent answer = JB_TRY(config::ReadConsent(settings.agent.state_dir));
  if (answer == config::Consent::kRevoked)
    return Fail("consent is revoked, so nothing is sent to the server");
  if (answer == config::Consent::kUnanswered && !settings.privacy.consent)
    return Fail("a dual run sends the program's inputs to the server; allow that with jankbox consent give");
  return {};
}

// Fails unless the inputs of `command` may be sent to the server, and the server can replay it.
Result<AdmittedProgram> AdmitProgram(const config::Settings& settings, const std::string& command) {
  if (settings.upload.url.empty())
    return Fail("upload.url is not set; give the server's device.conf to --config");
  JB_TRY(CheckConsent(settings));
  const std::string found = JB_TRY(FindCommand(command));
  char real[PATH_MAX];
  if (realpath(found.c_str(), real) == nullptr) return FailErrno("cannot run {}", Quoted(found));
  const std::string path = real;
  if (std::ranges::count(settings.replay.ship_payloads, path) == 0) {
    return Fail(
        "a dual run sends all that {} reads to the server; to allow that, list it in replay.ship_payloads",
        Printable(path));
  }
  const Result<Executable> executable = ReadExecutable(path);
  if (!executable) return Fail("{}; for a script, name its interpreter", executable.error().message);
  if (!executable->dynamic || executable->machine.empty())
    return Fail("{} cannot load the shim; use a dynamically linked build for x86-64 or arm64",
                Printable(path));
  if (executable->build_id.empty())
    return Fail("{} has no build id; link it with -Wl,--build-id", Printable(path));
  return AdmittedProgram{path, executable->build_id};
}

}  // namespace jankbox::replay
