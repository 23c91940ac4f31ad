// The options of `serve` that move its limits.
#pragma once

#include <vector>

#include "backend/api/services.h"
#include "backend/http/https_server.h"
#include "config/command_line.h"

namespace jankbox::backend {

std::vector<config::Option> WithLimitOptions(std::vector<config::Option> others);
Status ApplyLimits(const config::Invocation& call, Services& services, HttpsOptions& https);

}  // namespace jankbox::backend
