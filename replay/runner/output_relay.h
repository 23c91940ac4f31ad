// Takes the output that the shim has checked against the log, in the order in which it was written.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "base/crypto/digest.h"
#include "base/fd.h"
#include "base/result.h"

namespace jankbox::replay {

using OutputSink = std::function<void(int stream, std::string_view bytes)>;

// Reads the output that the shim has checked against the log, in the order in which it was written.
class OutputRelay {
 public:
  // `sink` is called on the relay's own thread, and may be empty.
  static Result<std::unique_ptr<OutputRelay>> Start(OutputSink sink);
  ~OutputRelay() { Finish(); }

  int writing_end() const { return writing_end_.get(); }
  uint64_t bytes() const { return bytes_; }
  // While this is true, the program may be blocked by a slow reader of our output.
  bool in_sink() const { return in_sink_; }

  // Waits until every other holder of the writing end has closed it.
  void Finish();
  // Returns the hash of both streams together. Call it once, after Finish.
  std::string Sha256Hex();

 private:
  OutputRelay() = default;
  void Pump();

  OutputSink sink_;
  Fd reading_end_;
  Fd writing_end_;
  Sha256 digest_;
  std::atomic<uint64_t> bytes_{0};
  std::atomic<bool> in_sink_{false};
  std::thread thread_;
};

}  // namespace jankbox::replay
