// Anonymizes the text in a window's description. pack/window_texts.h does so for the text that records refer
// to.
#pragma once

#include "bundle/privacy/anonymizer.h"
#include "events/system_spec.h"
#include "events/window.h"

namespace jankbox::bundle {

// Returns `spec` with pseudonyms wherever it could name a host or a user.
events::SystemSpec AnonymizeSpec(events::SystemSpec spec, Anonymizer& anonymizer);

// Returns `window` with its markers' names anonymized, and the names of the apps that wrote them.
events::Window AnonymizeMarkers(events::Window window, Anonymizer& anonymizer);

}  // namespace jankbox::bundle
