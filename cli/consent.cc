#include "agent/reset/save_file.h"
#include "base/json/json.h"
#include "cli/commands.h"
#include "client/connection.h"
#include "config/state_dir.h"
#include "uploader/spool/spool.h"

namespace jankbox::cli {
namespace {

using config::Consent;

// Succeeds if no agent is running, since the consent file is then all that needs to change.
Status TellAgent(const config::Settings& settings, bool given) {
  auto agent = client::Connection::Open(settings);
  if (!agent) return agent.error().system_code == ENOENT ? Status() : agent.error();
  JB_TRY(agent->Ask<protocol::Done>(protocol::SetConsent{given}, kMinute));
  return {};
}

Status EraseRecordings(const config::Settings& in_use) {
  Status erased = agent::EraseSaveFiles(in_use);
  JB_TRY(uploader::WipeSpool(in_use.agent.state_dir));
  return erased;
}

Status GiveConsent(const config::Settings& settings, const config::Settings& in_use) {
  const std::string& state_dir = in_use.agent.state_dir;
  // A revocation that was interrupted may have left bundles, which must not go out now.
  if (JB_TRY(config::ReadConsent(state_dir)) == Consent::kRevoked) JB_TRY(EraseRecordings(in_use));
  JB_TRY(config::WriteConsent(state_dir, Consent::kGiven));
  return TellAgent(settings, true);
}

// Tells the agent first, so that recording stops even if the disk is stalled, and so that no helper is left
// to stage a bundle after the wipe. The other steps run even if that fails.
Status RevokeConsent(const config::Settings& settings, const config::Settings& in_use) {
  Status told = TellAgent(settings, false);
  Status written = config::WriteConsent(in_use.agent.state_dir, Consent::kRevoked);
  Status wiped = EraseRecordings(in_use);
  return !told ? told : !written ? written : wiped;
}

Status RunConsent(const config::Invocation& call) {
  const bool give = call.operands[0] == "give";
  if (!give && call.operands[0] != "revoke")
    return FailUsage("usage: jankbox consent give, or jankbox consent revoke");
  const config::Settings in_use = JB_TRY(client::SettingsInUse(call.settings));
  const std::string& state_dir = in_use.agent.state_dir;
  const bool was_used = access(config::UploaderDir(state_dir).c_str(), F_OK) == 0;
  JB_TRY(give ? GiveConsent(call.settings, in_use) : RevokeConsent(call.settings, in_use));
  if (call.Has("json"))
    return config::Print(JsonValue::Object({{"consent", give}, {"state_dir", state_dir}}).Line());
  if (give)
    return config::Print(Format("consent is given: the agent of {} may record and upload\n", state_dir));
  return config::Print(
      Format("consent is revoked in {}{}\n", state_dir,
             was_used ? ", and its spool is wiped" : ", which no agent has used; check agent.state_dir"));
}

}  // namespace

config::Command ConsentCommand() {
  return {.name = "consent",
          .operands = "give | revoke",
          .summary = "Allow recording, or stop it and erase what is not uploaded yet.",
          .least_operands = 1,
          .most_operands = 1,
          .options = {config::JsonOption()},
          .run = RunConsent};
}

}  // namespace jankbox::cli
