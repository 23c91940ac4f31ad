#include "import/iotracer/row_encoder.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "base/text.h"
#include "base/units.h"
#include "bundle/manifest/manifest.h"
#include "bundle/write/stream_writer.h"
#include "import/input/cursor.h"
#include "import/iotracer/cells.h"

namespace jankbox::importer {
namespace {

constexpr std::string_view kWholeNumber =
    "a whole number, in all its digits and with no mark that could be a decimal point";
constexpr std::string_view kPlainNumber =
    "a number from zero up, with no mark that could be a thousands separator";

void AssignLowerCase(std::string& to, std::string_view text) {
  to = WithoutBlanks(text);
  for (char& letter : to) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter | 0x20) : letter;
}

std::optional<uint64_t> ReadErrno(std::string_view cell, char group_mark) {
  constexpr int kLastErrno = 133;
  if (!cell.starts_with('E')) return ReadWhole(cell, group_mark);
  for (int code = 1; code <= kLastErrno; ++code) {
    const char* name = strerrorname_np(code);
    if (name != nullptr && cell == name) return code;
  }
  return std::nullopt;
}

std::optional<int64_t> ReadSigned(std::string_view cell, char group_mark) {
  const bool negative = cell.starts_with('-');
  const std::optional<uint64_t> size = ReadWhole(cell.substr(negative), group_mark);
  if (!size || *size >> 63 != 0) return std::nullopt;
  return negative ? -static_cast<int64_t>(*size) : static_cast<int64_t>(*size);
}

std::optional<uint64_t> IfAtMost(std::optional<uint64_t> value, uint64_t most) {
  return value && *value <= most ? value : std::nullopt;
}

}  // namespace

void RowEncoder::Begin(const bundle::StreamSchema& stream) {
  const auto& streams = bundle::kSessionStreams;
  record_.assign(1, static_cast<char>(std::find(streams.begin(), streams.end(), &stream) - streams.begin()));
  of_requests_ =
      &stream == &bundle::kSchemaOf<bundle::DsRow> || &stream == &bundle::kSchemaOf<bundle::DsPendingRow>;
}

void RowEncoder::Put(std::string_view text) {
  text = Truncated(text, bundle::StreamWriter::kMaxTextBytes);
  record_ += static_cast<char>(text.size() & 0xFF);
  record_ += static_cast<char>(text.size() >> 8);
  record_ += text;
}

template <class Integer>
bool RowEncoder::PutNumber(std::optional<Integer> value, int decimals) {
  char digits[24] = {};
  text_.assign(digits, value ? std::to_chars(digits, std::end(digits), *value).ptr : digits);
  if (const auto places = static_cast<size_t>(decimals); value && places > 0) {
    if (text_.size() <= places) text_.insert(0, places + 1 - text_.size(), '0');
    text_.insert(text_.size() - places, 1, '.');
  }
  Put(text_);
  return value.has_value();
}

std::string_view RowEncoder::PutOperation(std::string_view cell) {
  // Older tracers put flags after the operation.
  AssignLowerCase(text_, cell.substr(0, cell.find('|')));
  const std::optional<events::Operation> operation = ParseEnum<events::Operation>(text_);
  Put(NameOf(operation.value_or(events::Operation::kNone)));
  return operation ? "" : "read, write, flush, discard, secure_erase or none";
}

void RowEncoder::PutRequestFlags(std::string_view cell) {
  constexpr std::string_view kFlags[] = {"sync", "meta", "ahead", "fua", "prio", "barrier"};
  std::string word;
  text_.clear();
  while (!cell.empty()) {
    const std::string_view flag = cell.substr(0, cell.find('|'));
    cell.remove_prefix(std::min(flag.size() + 1, cell.size()));
    AssignLowerCase(word, flag);
    if (std::find(std::begin(kFlags), std::end(kFlags), word) != std::end(kFlags)) {
      text_.append(text_.empty() ? "" : "|").append(word);
    } else {
      unknown_flags_ += !IsAbsent(word);
    }
  }
  Put(text_);
}

// `cell` must not be absent, unless it is a request's device.
std::string_view RowEncoder::PutValue(const TableLayout::Column& column, std::string_view cell,
                                      char group_mark) {
  using enum bundle::CellType;
  const auto unless = [](bool read, std::string_view wanted) { return read ? std::string_view() : wanted; };
  switch (column.type) {
    case kDateTime: {
      const std::optional<DateTime> time = ReadDateTime(cell);
      Put(time ? Format("{}{}", time->has_zone ? "Z" : "", time->wall) : "");
      return unless(time.has_value(), "a date and time like 2026-02-08 23:23:45");
    }
    case kId:
      return unless(PutNumber(IfAtMost(ReadWhole(cell, group_mark), UINT32_MAX)) || cell == "-1",
                    kWholeNumber);
    case kSigned:
      return unless(PutNumber(ReadSigned(cell, group_mark)), kWholeNumber);
    case kErrno:
      return unless(PutNumber(ReadErrno(cell, group_mark)), "an error's name or number");
    case kKibibytes: {
      const std::optional<uint64_t> whole = ReadWhole(cell, group_mark);
      if (column.in_bytes)
        return unless(PutNumber(whole ? std::optional(*whole / kKiB) : whole), kWholeNumber);
      return unless(PutNumber(whole || cell.ends_with("000") ? whole : ReadScaled(cell, 0, group_mark)),
                    kPlainNumber);
    }
    case kMilliseconds:
      if (cell.ends_with("ms")) cell.remove_suffix(2);
      return unless(PutNumber(IfAtMost(ReadScaled(cell, 3, group_mark), kNever / kMicrosecond), 3),
                    kPlainNumber);
    case kPercent:
      return unless(PutNumber(ReadScaled(cell, 2, group_mark), 2), kPlainNumber);
    case kDevice: {
      const std::optional<uint32_t> device = ReadDeviceCell(cell);
      Put(device || of_requests_ ? bundle::DeviceText(device.value_or(0)) : "");
      return unless(device || IsAbsent(cell), "MAJOR:MINOR or a disk's number");
    }
    default:
      return unless(PutNumber(ReadWhole(cell, group_mark)), kWholeNumber);
  }
}

std::string_view RowEncoder::Add(const TableLayout::Column& column, std::string_view cell, char group_mark) {
  using enum bundle::CellType;
  switch (column.type) {
    case kRequestFlags:
      PutRequestFlags(cell);
      break;
    case kThreadName:
      Put(texts_.ThreadName(cell));
      break;
    case kPath:
      Put(texts_.Path(cell));
      break;
    case kCommandLine:
      Put(texts_.CommandLine(cell));
      break;
    case kWord:
      if (of_requests_) return PutOperation(cell);
      AssignLowerCase(text_, cell);
      Put(texts_.Codes(text_));
      break;
    case kTracerCodes:
      Put(texts_.Codes(cell));
      break;
    default:
      cell = WithoutBlanks(cell);
      if ((column.type == kDevice && of_requests_) || (column.type != kRowTime && !IsAbsent(cell)))
        return PutValue(column, cell, group_mark);
      Put("");
  }
  return {};
}

const bundle::StreamSchema& DecodeRow(std::string_view record, std::vector<std::string_view>& cells) {
  cells.clear();
  for (size_t at = 1; at < record.size(); at += 2 + cells.back().size()) {
    const size_t size = static_cast<uint8_t>(record[at]) | static_cast<uint8_t>(record[at + 1]) << 8;
    cells.push_back(record.substr(at + 2, size));
  }
  return *bundle::kSessionStreams[static_cast<uint8_t>(record[0])];
}

}  // namespace jankbox::importer
