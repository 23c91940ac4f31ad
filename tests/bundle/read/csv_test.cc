#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "base/text.h"
#include "bundle/read/byte_source.h"
#include "bundle/read/csv_reader.h"
#include "bundle/write/stream_writer.h"
#include "tests/bundle/bundle_parts.h"
#include "tests/support/results.h"

namespace jankbox::bundle {
namespace {

using CsvRows = std::vector<std::vector<std::string>>;

constexpr ColumnSchema kNoteColumns[] = {{"text", CellType::kPath}, {"mono_ns", CellType::kNanoseconds}};
constexpr StreamSchema kNoteStream = {"note", "", kNoteColumns};

ByteSource InPieces(std::string_view bytes, size_t size) {
  return [bytes, size]() mutable -> Result<std::string_view> {
    const std::string_view piece = bytes.substr(0, size);
    bytes.remove_prefix(piece.size());
    return piece;
  };
}

Result<CsvRows> ReadTwoColumns(ByteSource text) {
  CsvReader reader(std::move(text), 2, "x.csv");
  CsvRows rows;
  while (JB_TRY(reader.Next())) rows.emplace_back(reader.cells().begin(), reader.cells().end());
  return rows;
}

std::string WriteNotes(const std::vector<std::string>& texts) {
  StreamWriter writer(kNoteStream, 0);
  for (const std::string& text : texts) writer.WriteCells(std::array<std::string_view, 1>{text}, 7);
  return Join(Must(writer.Finish()), "");
}

TEST(StreamWriter, QuotesAndRepairsText) {
  EXPECT_EQ(Decompress(WriteNotes({"a b", "a,b", "q\"\x01", "l\nm", "c\r", "cut\xE6\xAD"})),
            "text,mono_ns\na b,7\n\"a,b\",7\n\"q\"\"\x01\",7\n\"l\nm\",7\n\"c\r\",7\ncut��,7\n");
}

TEST(StreamWriter, CutsLongTextBetweenCharacters) {
  const std::vector<std::string> texts(50, std::string(100'000, '"'));
  EXPECT_EQ(Must(ReadTwoColumns(MemorySource(Decompress(WriteNotes(texts))))).at(50)[0],
            std::string(4096, '"'));
  const std::string repaired = Decompress(WriteNotes({std::string(4096, '\xFF')}));
  EXPECT_EQ(repaired.size(), std::string_view("text,mono_ns\n,7\n").size() + 4095);
  EXPECT_EQ(ValidUtf8(repaired), repaired);
}

TEST(WallTime, IsUtcOnBothSidesOf1970) {
  WallTimeFormatter formatter;
  EXPECT_EQ(formatter.Text(1'709'251'199 * kSecond + 999'999'999), "2024-02-29 23:59:59.999999");
  EXPECT_EQ(formatter.Text(1'709'251'199 * kSecond + 1000), "2024-02-29 23:59:59.000001");
  EXPECT_EQ(formatter.Text(1'709'251'200 * kSecond), "2024-03-01 00:00:00.000000");
  EXPECT_EQ(formatter.Text(-1), "1969-12-31 23:59:59.999999");
}

RC_GTEST_PROP(Csv, AnyTextSurvivesWhereverThePiecesBreak, ()) {
  const auto letter = rc::gen::oneOf(rc::gen::element('"', ',', '\n', '\r'), rc::gen::arbitrary<char>());
  const auto texts = *rc::gen::container<std::vector<std::string>>(rc::gen::container<std::string>(letter));
  const size_t piece = *rc::gen::inRange<size_t>(1, 40);
  CsvRows expected = {{"text", "mono_ns"}};
  for (const std::string& text : texts) expected.push_back({ValidUtf8(text), "7"});
  const std::string file = WriteNotes(texts);
  RC_ASSERT(Must(ReadTwoColumns(ZstdSource(InPieces(file, piece), "x"))) == expected);
  RC_ASSERT(Must(ReadTwoColumns(InPieces(Decompress(file), piece))) == expected);
}

// Only a row with enough text after it takes the quick path, so single bytes never do.
TEST(CsvReader, TheQuickPathReadsWhatTheCarefulOneDoes) {
  const auto outcome = [](const std::string& text, size_t piece) {
    const Result<CsvRows> rows = ReadTwoColumns(InPieces(text, piece));
    return rows ? *rows : CsvRows{{rows.error().message}};
  };
  std::string sound = Format("a b,1\n,\n{},-2\n", std::string(70, 'x'));
  const size_t varied = sound.size();
  for (int row = 0; row < 20; ++row) sound += "3,4\n";
  for (size_t at = 0; at < varied; ++at) {
    for (const char byte : std::string_view("\0\n\r \"+,-\x8A\xAC\xFF", 11)) {
      std::string text = sound;
      text[at] = byte;
      ASSERT_EQ(outcome(text, text.size()), outcome(text, 1)) << at << " " << int{byte};
    }
  }
}

TEST(CsvReader, NamesTheRowThatIsMalformed) {
  const std::pair<std::string, const char*> cases[] = {{"1\n", "has fewer cells"},
                                                       {"\n", "has fewer cells"},
                                                       {"1,2,\n", "has more cells"},
                                                       {"1,2\r\n", "has a quote or a carriage return"},
                                                       {"a\"b\",2\n", "has a quote"},
                                                       {"\"a\"b,2\n", "has a quote"},
                                                       {"1,2", "is cut short"},
                                                       {"\"open,2\n", "is cut short"},
                                                       {std::string(2 * kMiB, 'x'), "is over 1 MiB long"}};
  for (const auto& [row, fault] : cases) {
    EXPECT_THAT(ErrorOf(ReadTwoColumns(InPieces(Format("a,b\n{}", row), 4096))),
                testing::HasSubstr(Format("row 2 of x.csv {}", fault)));
  }
}

}  // namespace
}  // namespace jankbox::bundle
