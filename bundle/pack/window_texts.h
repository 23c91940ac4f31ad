// The text behind the ids in a window's records, as it may appear in a bundle. Each text is anonymized
// once, by its own kind, whichever field refers to it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "bundle/privacy/anonymizer.h"
#include "events/window.h"

namespace jankbox::bundle {

std::string AnonymizeText(const events::Text& text, Anonymizer& anonymizer);

class WindowTexts {
 public:
  // `window` and `anonymizer` must outlive this object.
  WindowTexts(const events::Window& window, Anonymizer& anonymizer)
      : window_(window), anonymizer_(anonymizer) {}

  // Returns empty text for zero and for an unknown id. The result is valid as long as this object.
  std::string_view Get(events::TextId id);
  // Returns nothing if the name is not known.
  std::optional<bool> IsKernelThread(events::TextId name) const;

  uint64_t failed_lookups() const { return failed_lookups_; }

 private:
  const events::Window& window_;
  Anonymizer& anonymizer_;
  std::unordered_map<events::TextId, std::string> anonymized_;
  uint64_t failed_lookups_ = 0;
};

}  // namespace jankbox::bundle
