#include "import/input/line_reader.h"

#include <utility>

namespace jankbox::importer {
namespace {

char LineEndOf(std::string_view head) {
  return head.find('\n') == std::string_view::npos && head.find('\r') != std::string_view::npos ? '\r' : '\n';
}

}  // namespace

LineReader::LineReader(PeekedSource text)
    : line_end_(LineEndOf(text.head())), source_(std::move(text).From()) {}

bool LineReader::SetLine(std::string_view line, bool has_line_end) {
  line = line.substr(0, kMaxLineBytes);
  while (line.ends_with('\r')) line.remove_suffix(1);
  line_ = line;
  has_line_end_ = has_line_end;
  ++number_;
  return true;
}

bool LineReader::Next() {
  joined_.clear();
  while (!ended_) {
    const size_t end = piece_.find(line_end_);
    const std::string_view part = piece_.substr(0, end);
    const bool whole = end != std::string_view::npos;
    if (whole) piece_.remove_prefix(end + 1);
    if (whole && joined_.empty()) return SetLine(part, true);
    joined_ += part.substr(0, kMaxLineBytes - joined_.size());
    if (whole) return SetLine(joined_, true);

    const Result<std::string_view> piece = source_();
    if (!piece) status_ = piece.error();
    piece_ = piece ? *piece : std::string_view();
    ended_ = piece_.empty();
  }
  return status_ && !joined_.empty() && SetLine(joined_, false);
}

}  // namespace jankbox::importer
