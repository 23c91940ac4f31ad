// The live log of the local run, which is read as it grows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/memory_file.h"
#include "protocol/dual_messages.h"

namespace jankbox::replay {

class LogTail {
 public:
  // Next fails, and returns no records, if the log turns out to be of another executable than `program`.
  static Result<LogTail> Open(const std::string& program, uint64_t max_bytes, bool serial);

  int file() const { return file_.get(); }
  uint64_t bytes_read() const { return read_; }

  // Returns nullopt if there are no new records yet. Fails when the server could not replay the run any
  // further.
  Result<std::optional<protocol::LogPiece>> Next(bool program_has_ended);

 private:
  Fd file_;
  Mapping mapping_;
  uint64_t program_hash_ = 0;
  uint64_t read_ = 0;
  uint64_t goal_ = 0;  // The offset being read up to, which is always the end of a record.
  size_t names_read_ = 0;
};

}  // namespace jankbox::replay
