// Splits text into lines, with no copy but for a line that spans two pieces. Lines end in LF or CRLF; or in
// CR, if the start of the text has no LF.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/units.h"
#include "import/input/peeked_source.h"

namespace jankbox::importer {

class LineReader {
 public:
  static constexpr size_t kMaxLineBytes = kMiB;  // The rest of a longer line is passed over.

  explicit LineReader(PeekedSource text);

  // Moves to the next line. False at the end, or at a failure; a line that a failure cut is not given.
  bool Next();

  // Without its line end. Valid until the next call of Next.
  std::string_view line() const { return line_; }
  uint64_t number() const { return number_; }
  // Only the last line can lack a line end, and then it may have been cut short.
  bool has_line_end() const { return has_line_end_; }
  const Status& status() const { return status_; }

 private:
  bool SetLine(std::string_view line, bool has_line_end);

  char line_end_;
  bundle::ByteSource source_;
  std::string_view piece_;
  std::string joined_;
  std::string_view line_;
  uint64_t number_ = 0;
  bool has_line_end_ = true;
  bool ended_ = false;
  Status status_;
};

}  // namespace jankbox::importer
