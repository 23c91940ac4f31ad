// Finds the kernel's last panic in pstore's records. The records are only read, and stay for other tools.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/panic.h"

namespace jankbox::agent {

class PstoreRecords {
 public:
  // Reads the newest records in and below `folders`. What cannot be read is skipped.
  explicit PstoreRecords(const std::vector<std::string>& folders);

  // A record may stay for many boots, and move to another folder, so it is known by its content.
  std::vector<uint64_t> Checksums() const;
  // Ignores the records whose checksums are in `earlier`.
  std::optional<events::Panic> FindPanic(const std::vector<uint64_t>& earlier) const;

 private:
  std::vector<std::string> records_;
};

// Returns the last panic in a kernel's log. Only a fixed word and the names in a stack trace come out.
std::optional<events::Panic> ParsePanic(std::string_view log);

}  // namespace jankbox::agent
