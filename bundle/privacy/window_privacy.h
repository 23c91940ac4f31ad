#pragma once

#include "bundle/privacy/anonymizer.h"
#include "events/system_spec.h"
#include "events/window.h"

namespace jankbox::bundle {

// `spec` with pseudonyms wherever it could name a host or a user.
events::SystemSpec AnonymizeSpec(events::SystemSpec spec, Anonymizer& anonymizer);

// The window with its markers' names, and those of the apps that wrote them, as a bundle may hold them.
events::Window AnonymizeMarkers(events::Window window, Anonymizer& anonymizer);

}  // namespace jankbox::bundle
