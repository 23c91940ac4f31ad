// What the agent's helpers share: their start, and their reports to the agent.
#pragma once

#include <functional>
#include <string_view>

#include "base/result.h"
#include "config/settings.h"
#include "events/window.h"
#include "protocol/helper_messages.h"

namespace jankbox::uploader {

// Runs `work` with the agent's settings, and sends what it returns as the last report. It fails only when
// there is no agent to tell, as when a person runs the command `name`.
Status RunAsHelper(std::string_view name,
                   const std::function<protocol::HelperReport(const config::Settings&)>& work);

Result<events::Window> ReadAgentWindow();

// The report is dropped if the agent's queue is full, since the next report supersedes it.
void ReportProgress(const protocol::SpoolCounts& counts);

void ReportCheckin(const protocol::CheckinReply& reply);

// The outcome is kRetry or kBlocked, according to the error's FailureClass.
protocol::HelperReport FailureReport(const Error& error);
protocol::HelperReport BlockedReport(const Error& error);

// Starts a thread that ends this process as soon as the agent exits.
void ExitWithAgent();

}  // namespace jankbox::uploader
