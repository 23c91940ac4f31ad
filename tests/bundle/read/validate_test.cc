#include "bundle/read/validate.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "tests/bundle/bundle_parts.h"
#include "tests/bundle/window_builder.h"
#include "tests/support/results.h"
#include "tests/support/temp_dir.h"

namespace jankbox::bundle {
namespace {

using testing::HasSubstr;

const std::string& SoundTar() {
  static const std::string tar = [] {
    WindowBuilder builder = WindowBuilder::Jank();
    builder.window.id = "00112233445566778899aabbccddeeff";
    builder.AddRequests(100);
    return builder.Bundle();
  }();
  return tar;
}

// Why the bundle is bad, or empty. Every such error must blame the bundle, on one line, with a fix.
std::string FaultOf(std::string_view tar, ReadLimits limits = {}) {
  const Result<Summary> summary = Validate(MemorySource(tar), limits);
  if (summary) return "";
  const std::string& message = summary.error().message;
  EXPECT_EQ(summary.error().system_code, 0) << message;
  EXPECT_EQ(Printable(message), message);
  EXPECT_THAT(message, HasSubstr("; "));
  return message;
}

std::string Replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string FaultWithManifest(std::string_view from, std::string_view to) {
  std::vector<TarEntry> entries = Untar(SoundTar());
  entries[0].content = Replaced(entries[0].content, from, to);
  return FaultOf(Tar(entries));
}

std::string FaultWithEntry(TarEntry extra) {
  std::vector<TarEntry> entries = Untar(SoundTar());
  entries.push_back(std::move(extra));
  return FaultOf(Tar(entries));
}

std::string FaultWithAppFile(const std::function<std::string(const std::string&)>& compressed_from_text) {
  std::vector<TarEntry> entries = Untar(SoundTar());
  std::string& content = EntryAt(entries, "app/").content;
  content = compressed_from_text(Decompress(content));
  return FaultOf(Tar(entries));
}

TEST(Validate, SummarizesASoundBundle) {
  const TempDir dir;
  const Summary summary = Must(ValidateFile(dir.Write("b.tar", SoundTar())));
  EXPECT_EQ(summary.id, "00112233445566778899aabbccddeeff");
  EXPECT_TRUE(summary.anonymized);
  EXPECT_EQ(summary.build, "build-7");
  EXPECT_EQ(summary.model, "devkit");
  EXPECT_THAT(summary.trigger_kinds, testing::ElementsAre("jank"));
  EXPECT_EQ(summary.begin_wall, 1'735'787'045 * kSecond);
  EXPECT_EQ(summary.end_wall, 1'735'787'057 * kSecond);
}

TEST(Validate, AcceptsAttachmentsUnknownKeysAndSeveralFrames) {
  EXPECT_EQ(FaultWithEntry({"replay/log.bin", "opaque"}), "");
  EXPECT_EQ(FaultWithManifest("\"format\": 1", "\"format\": 1, \"later\": [{}, \"[[[[[[[[[[[[[[[[[[\\\"\"]"),
            "");
  EXPECT_EQ(FaultWithAppFile(
                [](const auto& text) { return Compress(text.substr(0, 9)) + Compress(text.substr(9)); }),
            "");
}

TEST(Validate, NamesFilesThatAreNoBundles) {
  const TempDir dir;
  EXPECT_THAT(ErrorOf(ValidateFile(dir / "gone.tar")), HasSubstr("gone.tar: cannot open it: No such file"));
  EXPECT_THAT(ErrorOf(ValidateFile(dir.path())), HasSubstr("is a folder"));
  EXPECT_THAT(FaultOf(""), HasSubstr("it is empty"));
  EXPECT_THAT(FaultOf(std::string(5000, 'x')), HasSubstr("not a bundle"));
  EXPECT_THAT(FaultOf(std::string(5000, '\0')), HasSubstr("not a bundle"));
  EXPECT_THAT(FaultOf(Compress(SoundTar())), HasSubstr("not a bundle"));
  EXPECT_THAT(FaultOf(Tar({{"notes.txt", "x"}})), HasSubstr("first file is \"notes.txt\""));
}

TEST(Validate, NoticesEveryCut) {
  for (size_t size = 512; size < SoundTar().size(); size += 256) {
    EXPECT_THAT(FaultOf(SoundTar().substr(0, size)), HasSubstr("cut short")) << size;
  }
  EXPECT_THAT(FaultOf(SoundTar().substr(0, SoundTar().size() - 1)), HasSubstr("cut short"));
}

TEST(Validate, RefusesWhatHidesBehindTheEndMarker) {
  EXPECT_THAT(FaultOf(SoundTar() + Tar({{"extra", "x"}})), HasSubstr("after the end"));
}

TEST(Validate, AFailingSourceIsNotABadBundle) {
  for (const size_t given : {size_t{1}, size_t{600}, SoundTar().size() - 3000, SoundTar().size()}) {
    for (const int code : {ENOSPC, 0}) {
      bool first = true;
      const Result<Summary> summary = Validate([&]() -> Result<std::string_view> {
        if (std::exchange(first, false)) return std::string_view(SoundTar()).substr(0, given);
        return Error{"the store failed", code};
      });
      EXPECT_EQ(ErrorOf(summary), "the store failed") << given;
      EXPECT_EQ(summary.error().system_code, code != 0 ? code : EIO);
    }
  }
}

TEST(Validate, RefusesUnsafeEntries) {
  for (const char* name : {"../x", "/etc/x", "a/../../x", "a//b", "a\nb", "a\\b", "./x"}) {
    EXPECT_THAT(FaultWithEntry({name, "x"}), HasSubstr("not a safe")) << name;
  }
  for (const mode_t type : {S_IFLNK, S_IFDIR, S_IFIFO}) {
    EXPECT_THAT(FaultWithEntry({"x", "", type}), HasSubstr("not a regular file"));
  }
  EXPECT_THAT(FaultWithEntry({"x", "", S_IFREG, "manifest.json"}), HasSubstr("not a regular file"));
  EXPECT_THAT(FaultWithEntry({"manifest.json", "{}"}), HasSubstr("twice"));
  for (const char* name : {"other/other_1.csv.zst", "ds/ds_1.csv", "ds/deep/ds_1.csv.zst"}) {
    EXPECT_THAT(FaultWithEntry({name, "x"}), HasSubstr("that the manifest describes")) << name;
  }
}

TEST(Validate, RefusesABadManifest) {
  const std::string cases[][3] = {
      {"\"format\": 1", "\"format\": 2", "upgrade jankbox"},
      {"\"format\": 1", "\"format\": \"1\"", "\"jankbox.format\" in manifest.json is not a whole number"},
      {"\"jankbox\"", "\"other\"", "\"jankbox\" in manifest.json is missing"},
      {"\"schema_version\": 3", "\"schema_version\": 1", "is not 3"},
      {"00112233445566778899aabb", "../../../../../../../../", "32 lower-case hex digits"},
      {"ccddeeff", "CCDDEEFF", "32 lower-case hex digits"},
      {"\"build-7\"", "[]", "\"jankbox.build\" in manifest.json is not text"},
      {"build-7", "\xFF", "not a JSON object"},
      {"\"build-7\"", std::string(100'000, '['), "nests more than 16"},
      {"build-7", std::string(3 * kMiB, 'x'), "is over 2 MiB"},
      {"\"anonymized\": true", "\"anonymized\": 1", "is not true or false"},
      {"\"kind\": \"jank\"", "\"kind\": \"<b>\"", "snake_case"},
      {"\"mono_ns\": 109552000000", "\"mono_ns\": 5", "lies outside the window"},
      {"\"begin_mono_ns\": 100000000000", "\"begin_mono_ns\": -1", "in its range"},
      {"\"begin_mono_ns\": 100000000000", "\"begin_mono_ns\": 200000000000", "out of order"},
      {"1735786945000000000", "9223372036854775807", "in its range"},
      {"\"subdir\": \"ds\"", "\"subdir\": \"..\"", "is not the stream's name"},
      {"\"ds\": 101", "\"ds\": 102", "counts 102 rows of ds, and there are 101"},
      {"\"ds\": 1,", "\"ds\": 2,", "counts 2 files of ds, and there are 1"},
      {"\"ds\": 101", "\"ds\": 101, \"fs\": 9", "undescribed stream"},
      {"\"name\": \"value\"", "\"name\": \"worth\"", "the header of app/"},
      {"\"name\": \"value\"", "\"name\": \"pid\"", "repeats a name"},
  };
  for (const auto& [from, to, fault] : cases) EXPECT_THAT(FaultWithManifest(from, to), HasSubstr(fault));
}

TEST(Validate, RefusesBadRows) {
  const auto with_row = [](const std::string& row) {
    return FaultWithAppFile([&](const std::string& text) { return Compress(text + row); });
  };
  EXPECT_THAT(with_row(",,,,,,,,,,,5\n"), HasSubstr("not in the order"));
  EXPECT_THAT(with_row(",,,,,,,,,,,soon\n"), HasSubstr("no valid mono_ns"));
  EXPECT_THAT(with_row(",,,,,,,,,,,111000000000\n"), HasSubstr("counts 4 rows of app, and there are more"));
  EXPECT_THAT(FaultWithAppFile([](const auto& text) { return text; }), HasSubstr("does not decompress"));
  EXPECT_THAT(FaultWithAppFile([](const auto& text) { return Compress(text).substr(0, 40); }),
              HasSubstr("stops inside a zstd frame"));
  EXPECT_THAT(FaultWithAppFile([](const auto&) { return Compress(""); }), HasSubstr("the header of app/"));
}

TEST(Validate, NeedsTheSystemSpec) {
  std::vector<TarEntry> entries = Untar(SoundTar());
  TarEntry& os = EntryAt(entries, "system_spec/os");
  os.content = "{";
  EXPECT_THAT(FaultOf(Tar(entries)), HasSubstr("os_info.json is not a JSON object"));
  os.name = "elsewhere";
  EXPECT_THAT(FaultOf(Tar(entries)), HasSubstr("os_info.json is missing"));
}

TEST(Validate, KeepsToItsLimits) {
  EXPECT_THAT(FaultOf(SoundTar(), {.files = 5}), HasSubstr("more than 5 files"));
  EXPECT_THAT(FaultOf(SoundTar(), {.bytes = kKiB}), HasSubstr("is over the limit of 1 KiB"));
  WindowBuilder builder;
  for (int i = 0; i < 5000; ++i) builder.Add(WindowBuilder::kBegin, events::SchedSwitch{});
  EXPECT_THAT(FaultOf(builder.Bundle(), {.decompressed_bytes = 100 * kKiB}),
              HasSubstr("decompresses to over"));
  EXPECT_THAT(FaultOf(builder.Bundle(), {.free_bytes = 0, .bytes_per_byte = 20}), HasSubstr("expand to"));
}

// The best that a real recording compresses: one event over and over, with the longest names, on a clock
// that never wavers. It must pass with no allowance, as the most of a large pool has none.
TEST(Validate, AcceptsTheMostRegularRecording) {
  WindowBuilder builder;
  const std::string longest(255, 'n');
  const events::ClientId client = builder.AddApp(7, longest, {longest});
  for (Nanos i = 0; i < 50'000; ++i)
    builder.Add(WindowBuilder::kBegin + 16 * i, events::SliceBegin{{client, 7, 1}});
  EXPECT_EQ(FaultOf(builder.Bundle(), {.free_bytes = kMiB, .free_rows = 10'000}), "");
}

RC_GTEST_PROP(Validate, NoFlippedBitChangesARowUnnoticed, ()) {
  std::string tar = SoundTar();
  const size_t streams = tar.find("app/app_");
  const size_t at = *rc::gen::resize(100, rc::gen::inRange(streams, tar.find("system_spec/cpu")));
  tar[at] = static_cast<char>(tar[at] ^ 1 << *rc::gen::resize(100, rc::gen::inRange(0, 8)));
  if (FaultOf(tar).empty()) RC_ASSERT(AllText(tar) == AllText(SoundTar()));
}

}  // namespace
}  // namespace jankbox::bundle
