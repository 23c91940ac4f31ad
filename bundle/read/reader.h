// Reads a bundle in one pass and in bounded memory, and checks it on the way. The bytes may be hostile.
// A bundle is sound only once NextTable has returned null: until then, treat its rows as provisional.
//
//   Reader reader = JB_TRY(Reader::Open(source));
//   while (Table* table = JB_TRY(reader.NextTable())) {
//     while (JB_TRY(table->Next())) Use(table->stream(), table->cells());  // See also row_reader.h.
//   }
//
// An error has a system_code if the source or this machine failed, and none if the bundle is at fault. After
// any error, the reader must not be used again.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"
#include "base/units.h"
#include "bundle/manifest/manifest.h"
#include "bundle/read/byte_source.h"
#include "bundle/read/csv_reader.h"
#include "bundle/read/read_budget.h"

namespace jankbox::bundle {

// One file of one stream, positioned at a row.
class Table {
 public:
  // What the files of a stream have held so far.
  struct Totals {
    uint64_t files = 0;
    uint64_t rows = 0;
    Nanos last_mono = -kNever;
  };

  Table(std::string_view stream, std::span<const std::string> columns, CsvReader csv, Totals& totals)
      : stream_(stream), columns_(columns), csv_(std::move(csv)), totals_(totals) {}

  std::string_view stream() const { return stream_; }
  std::span<const std::string> columns() const { return columns_; }

  // Moves to the next row. False at the end, and from then on.
  Result<bool> Next();

  // The row's time. It is never less than that of the stream's previous row, and is within kNever of zero.
  Nanos mono() const { return totals_.last_mono; }
  // The cells may hold any bytes, and are valid until the next call of Next.
  std::span<const std::string_view> cells() const { return csv_.cells(); }

 private:
  std::string_view stream_;
  std::span<const std::string> columns_;
  CsvReader csv_;
  Totals& totals_;
  bool ended_ = false;
};

class Reader {
 public:
  // Reads as far as the end of the manifest.
  static Result<Reader> Open(ByteSource source, ReadLimits limits = {});

  Reader(Reader&&) noexcept;
  Reader& operator=(Reader&&) noexcept;
  ~Reader();

  const Manifest& manifest() const;

  // The next file of any stream, valid until the next call, or null at the bundle's end. Streams come in
  // any order. Rows that the caller left unread are still checked.
  Result<Table*> NextTable();

  // NextTable appends the replay log to `log` as it passes it. Without this, the log is only checked.
  void KeepReplayLog(std::string& log);

 private:
  class State;
  explicit Reader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// The replay log of a sound bundle. If it has none, the error says why.
Result<std::string> ReadReplayLog(ByteSource source, uint64_t most_bytes = kMaxReplayLogBytes);

}  // namespace jankbox::bundle
