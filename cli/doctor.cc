#include "client/doctor/doctor.h"
#include "cli/commands.h"

namespace jankbox::cli {
namespace {

Status RunDoctor(const config::Invocation& call) {
  client::AgentChecks checks = client::CheckAgent(call.settings, call.sources);
  client::Findings& findings = checks.findings;
  if (checks.has_access) {
    for (client::Finding& finding : client::CheckUploads(checks.settings, checks.status))
      findings.push_back(std::move(finding));
  }
  JB_TRY(
      config::Print(call.Has("json") ? client::FindingsAsJson(findings) : client::FindingsAsText(findings)));
  return client::FailIfAnyProblem(findings);
}

}  // namespace

config::Command DoctorCommand() {
  return {.name = "doctor",
          .summary = "Check that this device can record and upload, and say what to fix.",
          .options = {config::JsonOption()},
          .run = RunDoctor};
}

}  // namespace jankbox::cli
