#pragma once

#include "bundle/privacy/anonymizer.h"
#include "events/system_spec.h"

namespace jankbox::bundle {

// `spec` with pseudonyms wherever it could name a host or a user.
events::SystemSpec AnonymizeSpec(events::SystemSpec spec, Anonymizer& anonymizer);

}  // namespace jankbox::bundle
