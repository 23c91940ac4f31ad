#include "bundle/privacy/marker_privacy.h"

namespace jankbox::bundle {

events::Window AnonymizeMarkers(events::Window window, Anonymizer& anonymizer) {
  for (auto& [id, name] : window.marker_names) name = anonymizer.MarkerName(name);
  for (auto& [client, app] : window.apps) {
    if (app.from_markers) app.name = anonymizer.TaskName(app.name, app.executable);
  }
  // The agent has no key, and leaves such an app's glitches unnamed.
  for (events::Glitch& glitch : window.glitches) {
    const auto app = window.apps.find(glitch.client);
    if (app != window.apps.end() && app->second.from_markers) glitch.app = app->second.name;
  }
  return window;
}

}  // namespace jankbox::bundle
