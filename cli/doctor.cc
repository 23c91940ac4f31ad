#include "cli/commands.h"
#include "client/doctor/agent_checks.h"
#include "client/doctor/upload_checks.h"

namespace jankbox::cli {
namespace {

Status RunDoctor(const config::Invocation& call) {
  client::Checkup checkup = client::CheckAgent(call.settings);
  client::Findings& findings = checkup.findings;
  for (client::Finding& finding : client::CheckUploads(checkup.settings, checkup.status))
    findings.push_back(std::move(finding));
  JB_TRY(
      config::Print(call.Has("json") ? client::FindingsAsJson(findings) : client::FindingsAsText(findings)));
  return client::Conclude(findings);
}

}  // namespace

config::Command DoctorCommand() {
  return {.name = "doctor",
          .summary = "Check that this device can record and upload, and say what to fix.",
          .options = {config::JsonOption()},
          .run = RunDoctor};
}

}  // namespace jankbox::cli
