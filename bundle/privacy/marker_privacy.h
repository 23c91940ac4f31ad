#pragma once

#include "bundle/privacy/anonymizer.h"
#include "events/window.h"

namespace jankbox::bundle {

// The window with its markers' names, and those of the apps that wrote them, as a bundle may hold them.
events::Window AnonymizeMarkers(events::Window window, Anonymizer& anonymizer);

}  // namespace jankbox::bundle
