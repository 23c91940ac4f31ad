// What the router does around every route: the throttle's refusals, and the count of responses.
#pragma once

#include <optional>
#include <string>

#include "backend/api/throttle.h"
#include "backend/http/http.h"
#include "backend/http/metrics.h"

namespace jankbox::backend {

std::optional<Response> RefuseIfTooFast(Throttle& throttle, const std::string& token_id);
// An answer that reads a body holds one of the token's turns until it goes, or else becomes a refusal.
Answer TakingTurns(Throttle& throttle, const std::string& token_id, Answer answer);
// Counts the response once there is one. `route` is from the table, never from the request.
Answer Counted(Metrics& metrics, const std::string& route, Answer answer);

}  // namespace jankbox::backend
