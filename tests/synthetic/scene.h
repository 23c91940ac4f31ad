// Turns a planned incident into a bundle.
#pragma once

#include <string>

#include "tests/synthetic/plan.h"

namespace jankbox::synthetic {

// The incident as a real bundle, anonymized under one fleet key, with about `events` events of unrelated
// work. Pids, disk numbers and numbered names vary, and up to a third of the glitch has another cause.
std::string BundleOf(const Plan& plan, const Incident& incident, size_t events);

}  // namespace jankbox::synthetic
