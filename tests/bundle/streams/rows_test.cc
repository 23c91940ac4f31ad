#include "bundle/streams/rows.h"

#include <gmock/gmock.h>

#include "bundle/read/row_reader.h"
#include "bundle/write/stream_writer.h"
#include "tests/bundle/bundle_parts.h"
#include "tests/support/results.h"

namespace jankbox::bundle {
namespace {

// Returns the header and the line of one row.
template <class Row>
std::vector<std::string> LinesOf(const Row& row) {
  StreamWriter writer(kSchemaOf<Row>, kSecond);
  writer.Write(row, 7 * kSecond);
  const std::string text = Decompress(Join(Must(writer.Finish()), ""));
  const std::vector<std::string_view> lines = Split(text, '\n');
  return {lines.begin(), lines.begin() + 2};
}

// Gives every member a value that no other has, so that a member that is listed twice or never shows.
struct DistinctValues {
  void operator()(Text& text, const ColumnSchema& column) { text = column.name; }
  void operator()(Formatted& cell, const ColumnSchema& column) { cell.text = column.name; }
  template <class Enum>
  void operator()(Word<Enum>& word, const ColumnSchema& /*column*/) {
    word = static_cast<Enum>(1);
  }
  template <class Integer>
  void operator()(std::optional<Integer>& number, const ColumnSchema& column) {
    EXPECT_FALSE(number.has_value()) << column.name << " shares its member with another column";
    EXPECT_THAT(ManifestTypeOf(column.type), testing::AnyOf("int", "float")) << column.name;
    number = ++count * kMicrosecond;
  }
  int count = 0;
};

template <class Row>
void ExpectRoundTrip() {
  Row row;
  Row::Columns(row, DistinctValues());
  const std::vector<std::string> lines = LinesOf(row);
  const std::vector<std::string_view> cells = Split(lines[1], ',');
  ASSERT_EQ(cells.size(), kColumnsOf<Row>.size());
  EXPECT_THAT(cells, testing::Each(testing::Not(testing::IsEmpty()))) << Row::kName;
  EXPECT_EQ(LinesOf(RowReader<Row>().Read(cells)), lines);
}

TEST(StreamRows, EveryColumnOfEveryStreamReadsBackAsItWasWritten) {
  []<class... Row>(events::TypeList<Row...>) { (ExpectRoundTrip<Row>(), ...); }(AllRows());
}

TEST(StreamRows, CellsAreFormattedByTheirType) {
  const DsRow row{.operation = events::Operation::kWrite,
                  .tid = 12,
                  .command = "a,b",
                  .latency_ms = 1'234'567,
                  .device = {events::DeviceNumber(259, 3)},
                  .queue_latency_ms = -1};
  EXPECT_EQ(LinesOf(row)[1], "1970-01-01 00:00:08.000000,write,,12,\"a,b\",,,1.235,259:3,,,,,,,,7000000000");
}

TEST(RowReader, FindsColumnsByNameAndKeepsUnknownWords) {
  const std::vector<std::string> header = {"later_column", "latency_ms", "operation", "size", "mono_ns"};
  const std::string_view cells[] = {"x", "541.25", "zone_append", "4096", "1"};
  const DsRow row = RowReader<DsRow>(header).Read(cells);
  EXPECT_EQ(row.latency_ms, 541'250'000);
  EXPECT_EQ(row.size, 4096U);
  EXPECT_EQ(row.operation.name(), "zone_append");
  EXPECT_EQ(row.operation.value(), std::nullopt);
  EXPECT_EQ(row.pid, std::nullopt);
}

TEST(RowReader, ACellThatDoesNotFitItsTypeIsEmpty) {
  for (const std::string_view cell : {"-1", "1x", " 1", "1.5", "18446744073709551616"}) {
    const std::string_view cells[] = {cell, cell, cell};
    const KernelLossRow row = RowReader<KernelLossRow>().Read(cells);
    EXPECT_FALSE(row.cpu || row.events || row.since_mono_ns) << cell;
  }
}

}  // namespace
}  // namespace jankbox::bundle
