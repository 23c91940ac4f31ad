// The events of kernels and filesystems that tests/e2e/record/test_record.py cannot run.
#include "agent/sources/ftrace/file_decoder.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>

#include "base/files.h"
#include "tests/agent/sources/ftrace/raw_events.h"
#include "tests/support/results.h"
#include "tests/support/shared_data.h"
#include "tests/support/temp_dir.h"

namespace jankbox::agent {
namespace {

constexpr uint32_t kExt4Device = events::DeviceNumber(8, 1), kF2fsDevice = events::DeviceNumber(254, 0);
constexpr uint32_t kXfsDevice = events::DeviceNumber(8, 2);

class FileDecoding : public testing::Test {
 protected:
  FileDecoding() {
    sysfs_.Write("fs/ext4/sda1/errors_count", "");
    sysfs_.Write("class/block/sda1/dev", "8:1\n");
    sysfs_.Write("fs/f2fs/dm-0/features", "");
    sysfs_.Write("class/block/dm-0/dev", "254:0\n");
    const std::vector<std::string> file = {"dev_t dev/4", "ino_t ino/8"};
    const std::vector<std::string> range = {"ino_t ino/8", "loff_t offset/8", "int bytes/4"};
    const std::vector<std::string> pages = {"unsigned long i_ino/8", "unsigned long index/8",
                                            "dev_t s_dev/4"};
    Define("f2fs/f2fs_sync_file_enter", file);
    Define("f2fs/f2fs_sync_file_exit", file, {"int cp_reason/4", "int datasync/4", "int ret/4"});
    Define("f2fs/f2fs_dataread_start", range, {"__data_loc char[] pathbuf/4"});
    Define("f2fs/f2fs_dataread_end", range);
    for (const char* begin : {"f2fs/f2fs_write_begin", "ext4/ext4_da_write_begin"})
      Define(begin, file, {"loff_t pos/8", "unsigned int len/4"});
    for (const char* end : {"f2fs/f2fs_write_end", "ext4/ext4_da_write_end"})
      Define(end, file, {"loff_t pos/8", "unsigned int len/4", "unsigned int copied/4"});
    Define("filemap/mm_filemap_add_to_page_cache", pages);
  }

  void Define(const std::string& name, std::vector<std::string> fields,
              const std::vector<std::string>& more = {}) {
    fields.insert(fields.end(), more.begin(), more.end());
    formats_[name] = FormatFile(static_cast<int>(formats_.size()) + 1, fields);
  }

  FileEventPlan Start(const std::vector<uint32_t>& devices = {}) {
    FileEventPlan plan =
        PlanFileEvents([&](std::string_view name) { return formats_.contains(std::string(name)); }, devices);
    decoder_.emplace(sink_, tasks_, plan.f2fs_has_data_events, FilesystemTypes(sysfs_.path()));
    for (const FileEvent& event : plan.events)
      decoder_->RegisterEvent(event, Must(EventFormat::Parse(formats_[std::string(event.name)])));
    return plan;
  }

  // Each is 10 ns after the last. False if the plan left that event out.
  bool Send(const std::string& name, const std::map<std::string, uint64_t>& values,
            const std::string& path = "") {
    RawEventWriter raw(formats_.at(name));
    raw.Set("common_pid", 50);
    for (const auto& [field, value] : values) raw.Set(field, value);
    if (!path.empty()) raw.SetText("pathbuf", path);
    return decoder_.value().OnEvent(Must(EventFormat::Parse(formats_[name])).id, now_ += 10, raw.bytes());
  }

  void Cache(uint32_t device, uint64_t page) {
    Send("filemap/mm_filemap_add_to_page_cache", {{"s_dev", device}, {"i_ino", 12}, {"index", page}});
  }

  std::string Seen() {
    decoder_.value().Abandon(now_);
    constexpr const char* kOperations[] = {"read", "write", "fsync", "fdatasync"};
    constexpr const char* kFilesystems[] = {"?", "ext4", "f2fs"};
    std::string text;
    for (const events::FileAccess& access : std::exchange(kept_.all, {})) {
      text +=
          Format("{} {} #{} {}+{}", kFilesystems[static_cast<int>(access.filesystem)],
                 kOperations[static_cast<int>(access.operation)], access.inode, access.offset, access.size);
      if (access.duration != events::kUnknownLatency)
        text += Format(" ={} in {}", access.result, access.duration);
      if (const events::Text* path = texts_.Find(access.path); path != nullptr) {
        EXPECT_EQ(path->kind, events::TextKind::kPath);
        text += " " + path->value;
      }
      text += "; ";
    }
    return text;
  }

  const uint64_t page_ = sysconf(_SC_PAGESIZE);
  TempDir sysfs_;
  std::map<std::string, std::string> formats_;
  KeptRecords<events::FileAccess> kept_;
  RecordSink sink_{kept_};
  TextTable texts_;
  TaskTable tasks_{texts_, sink_, false};
  std::optional<FileDecoder> decoder_;
  Nanos now_ = MonoNow();
};

TEST_F(FileDecoding, F2fsGivesPathsAndIsNotToldTwice) {
  Start();
  Send("f2fs/f2fs_dataread_start", {{"ino", 12}, {"offset", 100}, {"bytes", 5000}}, "/photos/a.jpg");
  Cache(kF2fsDevice, 0);
  Send("f2fs/f2fs_dataread_end", {{"ino", 12}, {"offset", 100}, {"bytes", 300}});
  Send("f2fs/f2fs_sync_file_enter", {{"dev", kF2fsDevice}, {"ino", 12}});
  Send("f2fs/f2fs_sync_file_exit", {{"dev", kF2fsDevice}, {"ino", 12}, {"datasync", 1}, {"ret", -EIO}});
  EXPECT_FALSE(Send("f2fs/f2fs_write_begin", {}));
  EXPECT_EQ(Seen(), "f2fs read #12 100+5000 =300 in 20 /photos/a.jpg; f2fs fdatasync #12 0+0 =-5 in 10; ");
}

TEST_F(FileDecoding, AScopeOfDevicesUsesOnlyEventsThatNameOne) {
  for (const FileEvent& event : Start({kF2fsDevice}).events)
    EXPECT_NE(event.filter.find(Format("dev == {}", kF2fsDevice)), std::string::npos) << event.name;
  Send("f2fs/f2fs_write_begin", {{"dev", kF2fsDevice}, {"ino", 12}, {"pos", 64}, {"len", 36}});
  Send("f2fs/f2fs_write_end", {{"dev", kF2fsDevice}, {"ino", 12}, {"pos", 64}, {"len", 36}, {"copied", 30}});
  Cache(kF2fsDevice, 0);
  EXPECT_EQ(Seen(), Format("f2fs write #12 64+36 =30 in 10; f2fs read #12 0+{}; ", page_));
}

TEST_F(FileDecoding, OnOlderKernelsPagesThatEnterTheCacheAreReadsUnlessTheyAreBeingWritten) {
  EXPECT_NE(Start().missing.at(0).find("page cache"), std::string::npos);
  for (const uint64_t page : {4, 5, 6, 9}) Cache(kExt4Device, page);
  Cache(kXfsDevice, 10);
  Send("ext4/ext4_da_write_begin", {{"dev", kExt4Device}, {"ino", 12}, {"pos", 0}, {"len", 8}});
  Cache(kExt4Device, 0);
  Send("ext4/ext4_da_write_end", {{"dev", kExt4Device}, {"ino", 12}, {"pos", 0}, {"len", 8}, {"copied", 8}});
  EXPECT_EQ(Seen(), Format("ext4 read #12 {}+{}; ext4 read #12 {}+{}; ext4 write #12 0+8 =8 in 20; ",
                           4 * page_, 3 * page_, 9 * page_, page_));
}

TEST_F(FileDecoding, NothingPairsAcrossLostEvents) {
  Start();
  decoder_.value().Distrust(now_, now_ + 15);
  Send("f2fs/f2fs_sync_file_enter", {{"dev", kF2fsDevice}, {"ino", 12}});
  Send("f2fs/f2fs_sync_file_exit", {{"dev", kF2fsDevice}, {"ino", 12}, {"datasync", 0}, {"ret", 0}});
  EXPECT_EQ(Seen(), "f2fs fsync #12 0+0; f2fs fsync #12 0+0; ");
}

TEST_F(FileDecoding, APhonesOwnReadEventIsPreferred) {
  const std::string event = "android_fs/android_fs_dataread_start";
  const auto decode_a_read = [&] {
    Start();
    Send(event, {{"ino", 12}, {"offset", 4096}, {"bytes", 8192}}, "/app/base.apk");
    Cache(kExt4Device, 1);
    return Seen();
  };
  const std::string row = "? read #12 4096+8192 /app/base.apk; ";
  Define(event, {"__data_loc char[] pathbuf/4", "loff_t offset/8", "int bytes/4", "ino_t ino/8"});
  EXPECT_EQ(decode_a_read(), row);

  const std::string phones_own = SharedPath("data/formats/raven_5.10.43/events/" + event + "/format");
  if (phones_own.empty()) return;
  formats_[event] = Must(ReadFile(phones_own));
  EXPECT_EQ(decode_a_read(), row);
}

TEST_F(FileDecoding, AFilesystemKeepsItsTypeForAMomentAfterItIsUnmounted) {
  FilesystemTypes types(sysfs_.path());
  types.Refresh(0);
  std::filesystem::remove_all(sysfs_ / "fs/ext4/sda1");
  types.Refresh(2 * kSecond);
  EXPECT_EQ(types.On(kExt4Device, 2 * kSecond), events::Filesystem::kExt4);
  types.Refresh(kMinute);
  EXPECT_EQ(types.On(kExt4Device, kMinute), events::Filesystem::kUnknown);
}

TEST_F(FileDecoding, ADiskStandsForItsPartitionsAndWhatIsStackedOnThem) {
  sysfs_.Write("dev/block/8:0/sda1/partition", "1\n");
  sysfs_.Write("dev/block/8:0/sda1/dev", "8:1\n");
  sysfs_.Write("dev/block/8:0/device/dev", "21:0\n");
  sysfs_.Write("dev/block/8:1/holders/dm-0/dev", "254:0\n");
  EXPECT_EQ(DevicesOnDisks({events::DeviceNumber(8, 0)}, sysfs_.path()),
            (std::vector<uint32_t>{events::DeviceNumber(8, 0), kExt4Device, kF2fsDevice}));
}

TEST_F(FileDecoding, ADeviceThatOnlyPassesIoOnIsKnownToLackRequests) {
  sysfs_.Write("dev/block/8:0/mq/0/nr_tags", "32\n");
  sysfs_.Write("dev/block/179:0/queue/iosched/quantum", "8\n");
  sysfs_.Write("dev/block/254:0/queue/scheduler", "none\n");
  EXPECT_FALSE(LacksRequestQueue(events::DeviceNumber(8, 0), sysfs_.path()));
  EXPECT_FALSE(LacksRequestQueue(events::DeviceNumber(179, 0), sysfs_.path()));
  EXPECT_TRUE(LacksRequestQueue(events::DeviceNumber(254, 0), sysfs_.path()));
}

}  // namespace
}  // namespace jankbox::agent
