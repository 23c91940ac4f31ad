// Anonymizes the text of another tracer's trace. A trace has no flag for a kernel thread and no program file
// to check, so only what a fixed list or privacy.allow names stays clear.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bundle/privacy/anonymizer.h"

namespace jankbox::importer {

// Judges by the name alone, which any program could take. So this may decide who is blamed, but never what
// stays clear.
bool LooksLikeKernelThread(std::string_view name);

// Each result is valid until the next call. Names repeat, and a repeat costs no allocation.
class TextAnonymizer {
 public:
  explicit TextAnonymizer(bundle::Anonymizer anonymizer) : anonymizer_(std::move(anonymizer)) {}

  std::string_view ThreadName(std::string_view name);
  std::string_view MarkerName(std::string_view name);
  std::string_view Path(std::string_view path);         // Windows paths too.
  std::string_view CommandLine(std::string_view line);  // Arguments that are separated by spaces.
  // A tracer's own words, such as "fsync" or "O_RDWR|O_SYNC". Any other text gets a pseudonym.
  std::string_view Codes(std::string_view codes);

  bundle::Anonymizer& anonymizer() { return anonymizer_; }

 private:
  struct CacheEntry {
    std::string raw;
    std::string anonymized;
  };
  using Cache = std::vector<CacheEntry>;
  static constexpr size_t kCacheEntries = 4096;

  template <class Maker>
  std::string_view Cached(Cache& cache, std::string_view raw, Maker make);

  bundle::Anonymizer anonymizer_;
  Cache thread_names_, marker_names_, paths_, command_lines_, codes_;
  std::string long_text_;
};

}  // namespace jankbox::importer
