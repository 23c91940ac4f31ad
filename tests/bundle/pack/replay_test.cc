#include <gmock/gmock.h>

#include "base/memory_file.h"
#include "bundle/pack/writer.h"
#include "bundle/read/validate.h"
#include "tests/bundle/bundle_parts.h"
#include "tests/bundle/window_builder.h"
#include "tests/support/results.h"

namespace jankbox::bundle {
namespace {

using testing::HasSubstr;

class RecordedApp : public testing::Test, protected WindowBuilder {
 protected:
  RecordedApp() { window.apps[client_].operations = {"read", "time"}; }

  std::string BundleWith(const ReplayAttachment& replay) const {
    const Fd file = Must(MakeMemoryFile("bundle"));
    Must(WriteBundle(window, Blocks(), settings, kKey, file.get(), replay));
    return std::string(Must(Mapping::ReadWholeFile(file.get())).bytes());
  }

  const events::ClientId client_ = AddApp(40, "viewer");
};

TEST_F(RecordedApp, ItsCallsBecomeRows) {
  Add(kBegin + 900, events::LibcCall{{client_, 41, 0}, -1, 4096, 700, EAGAIN});
  Add(kBegin + 950, events::LibcCall{{client_, 41, 1}});
  Add(kBegin + 999, events::LibcCall{{client_, 41, 2}});
  EXPECT_THAT(LinesOf(Bundle(), "replay"),
              testing::ElementsAre(Format("read,{},40,41,4096,-1,11,100000000200,700,100000000900", client_),
                                   Format("time,{},40,41,,0,,100000000950,,100000000950", client_)));
  EXPECT_EQ(Must(Reader::Open(MemorySource(Bundle()))).manifest().lost.at("invalid_records"), 1);
}

TEST_F(RecordedApp, TheBundleGivesItsLogOrSaysWhyNot) {
  const std::string log(3 * kMiB, '\0');
  const std::string with_log = BundleWith({.log = log});
  EXPECT_TRUE(Must(ReadReplayLog(MemorySource(with_log))) == log);
  EXPECT_TRUE(Must(Validate(MemorySource(with_log))).has_payloads);
  EXPECT_FALSE(Must(Validate(MemorySource(Bundle()))).has_payloads);
  EXPECT_THAT(ErrorOf(ReadReplayLog(MemorySource(Bundle()))), HasSubstr("replay.ship_payloads"));
  EXPECT_THAT(ErrorOf(ReadReplayLog(MemorySource(BundleWith({.problem = "it forked"})))),
              HasSubstr("a trace only: it forked"));
}

TEST_F(RecordedApp, ALogMustBeAsTheManifestDeclares) {
  const auto fault_of = [](const std::vector<TarEntry>& entries) {
    return ErrorOf(Validate(MemorySource(Tar(entries))));
  };
  std::vector<TarEntry> entries = Untar(BundleWith({.log = "payload"}));
  TarEntry& log = EntryAt(entries, kReplayLogName);
  std::vector<TarEntry> undeclared = Untar(Bundle());
  undeclared.push_back(log);
  EXPECT_THAT(fault_of(undeclared), HasSubstr("does not declare"));
  log.content = Compress("more payload");
  EXPECT_THAT(fault_of(entries), HasSubstr("longer than"));
  log.name = "replay_log/other.zst";
  EXPECT_THAT(fault_of(entries), HasSubstr("missing or short"));
}

}  // namespace
}  // namespace jankbox::bundle
