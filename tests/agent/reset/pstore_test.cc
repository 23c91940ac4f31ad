#include "agent/reset/pstore.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "base/text.h"
#include "tests/support/temp_dir.h"

namespace jankbox::agent {
namespace {

std::string Brief(const std::optional<events::Panic>& panic) {
  return panic ? Format("{}: {}", NameOf(panic->kind), Join(panic->functions, " ")) : "none";
}

TEST(ParsePanic, AnOopsHasTheStackOfTheFault) {
  EXPECT_EQ(Brief(ParsePanic(R"(
<4>[    9.1] Oops: 0002 [#1] PREEMPT SMP NOPTI
<4>[    9.1] CPU: 0 PID: 7 Comm: diary+0x1/0x2 Not tainted
<4>[    9.1] RIP: 0010:gpu_submit+0x15/0x40 [gpu]
<4>[    9.1] Call Trace:
<4>[    9.1]  <TASK>
<4>[    9.1]  ? __die_body.cold+0x1a/0x1f
<4>[    9.1]  gpu_ioctl.isra.0+0x44/0x220 [gpu]
<6>[    9.1] diary: opened /home/al/notes+0x1/0x2
<4>[    9.1]  do_syscall_64+0x55/0xb0
<4>[    9.1] RIP: 0033:0x7f0e
<4>[    9.1]  </TASK>
<4>[    9.1] RIP: 0010:gpu_submit+0x15/0x40 [gpu]
<0>[    9.2] Kernel panic - not syncing: Fatal exception
)")),
            "oops: gpu_submit gpu_ioctl.isra.0 do_syscall_64");
}

TEST(ParsePanic, AHungTaskHasItsOwnStackOnArm) {
  EXPECT_EQ(Brief(ParsePanic(R"(
[  242.1][   T40] INFO: task diary:812 blocked for more than 120 seconds.
[  242.1][   T40] Call trace:
[  242.1][   T40]  __switch_to+0xf0/0x170
[  242.1][   T40]  schedule+0x5c/0xd4
[  242.1][   T40]  io_schedule+0x40/0x60
[  242.1][   T40]  f2fs_sync_file+0x30/0x40
[  242.2][   T40] Kernel panic - not syncing: hung_task: blocked tasks
[  242.2][   T40] Call trace:
[  242.2][   T40]  watchdog+0x2a0/0x500
)")),
            "hung_task: io_schedule f2fs_sync_file");
}

TEST(ParsePanic, AnUnknownReasonIsNotQuoted) {
  EXPECT_EQ(Brief(ParsePanic("Kernel panic - not syncing: lab7 gave up\nCall trace:\n"
                             "[<ffffff80>] panic+0x1/0x2\n[<ffffff90>] modem_fail+0x1/0x2\n")),
            "other: modem_fail");
}

TEST(ParsePanic, AnOopsThatTheKernelSurvivedIsNone) {
  EXPECT_EQ(Brief(ParsePanic("Oops: 0002 [#1]\nRIP: 0010:gpu_submit+0x15/0x40\n"
                             "init: Kernel panic - not syncing: in a message\n")),
            "none");
}

TEST(PstoreRecords, JoinsEfisPartsAndIgnoresARecordThatOnlyMoved) {
  const TempDir dir;
  const std::vector<std::string> folders = {dir / "live", dir / "archive"};
  dir.Write("live/dmesg-efi-1", "Panic#1 Part1\nKernel panic - not syncing: sysrq triggered crash\n");
  const std::vector<uint64_t> earlier = PstoreRecords(folders).Checksums();
  ASSERT_TRUE(MakeFolders(dir / "archive"));
  ASSERT_EQ(rename((dir / "live/dmesg-efi-1").c_str(), (dir / "archive/dmesg-efi-1").c_str()), 0);
  EXPECT_EQ(Brief(PstoreRecords(folders).FindPanic({})), "sysrq: ");
  EXPECT_EQ(Brief(PstoreRecords(folders).FindPanic(earlier)), "none");

  dir.Write("archive/17/001/dmesg-efi-2", "Panic#1 Part1\n second+0x1/0x2\n");
  dir.Write("archive/17/001/dmesg-efi-3",
            "Panic#1 Part2\nKernel panic - not syncing: Out of memory\nCall Trace:\n first+0x1/0x2\n");
  EXPECT_EQ(Brief(PstoreRecords(folders).FindPanic(earlier)), "out_of_memory: first second");
}

}  // namespace
}  // namespace jankbox::agent
