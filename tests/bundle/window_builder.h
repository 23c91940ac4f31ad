// Builds a frozen window from records, as the agent would, for tests that need a real bundle.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "events/record_codec.h"
#include "events/window.h"

namespace jankbox {

class WindowBuilder {
 public:
  static constexpr Nanos kBegin = 100 * kSecond;
  static constexpr Nanos kEnd = 112 * kSecond;
  // Makes kBegin 2025-01-02 03:04:05 UTC.
  static constexpr Nanos kMonoToReal = 1'735'787'045 * kSecond - kBegin;
  static constexpr uint32_t kDisk = events::DeviceNumber(179, 0);  // mmcblk0
  static constexpr std::string_view kKey = "a key for tests";

  // A complete window with a random id, and with no records or glitches.
  WindowBuilder();

  // A small window in which an app janks on a slow write.
  static WindowBuilder Jank();

  events::TextId AddText(events::TextKind kind, std::string value, std::string executable = {});
  // A process of one thread, alive at the window's end.
  void AddProcess(uint32_t pid, std::string name);
  // Its records refer to names[N - 1] as N.
  events::ClientId AddApp(uint32_t pid, std::string name, std::vector<std::string> names = {});

  // Records may be added in any order of time.
  template <class Record>
  void Add(Nanos mono, const Record& record) {
    const auto words = events::Encode(record, mono);
    words_.insert(words_.end(), words.begin(), words.end());
    if (words_.size() >= kBlockWords) CloseBlock();
  }
  // A block of its own, of any words.
  void AddRawBlock(std::vector<uint64_t> words);
  // Writes spread over the window. Each adds roughly 20 bytes to the bundle.
  void AddRequests(size_t count);

  // The file of events/window_blocks.h.
  std::string Blocks() const;
  // The tar. Throws if it cannot be written.
  std::string Bundle() const;

  events::Window window;
  config::Settings settings;

 private:
  static constexpr size_t kBlockWords = 500;

  void CloseBlock();

  std::string closed_blocks_;
  uint64_t next_sequence_ = 0;
  std::vector<uint64_t> words_;
};

}  // namespace jankbox
