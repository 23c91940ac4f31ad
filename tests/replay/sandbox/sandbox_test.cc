#include "replay/sandbox/sandbox.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <csignal>

#include "base/files.h"
#include "base/memory_file.h"
#include "base/text.h"
#include "tests/support/results.h"
#include "tests/support/temp_dir.h"

namespace jankbox::replay {
namespace {

using testing::HasSubstr;
using End = SandboxOutcome::End;

class Sandbox : public testing::Test {
 protected:
  SandboxOutcome Shell(const std::string& script) {
    out_.clear();
    spec_.command = {"/bin/sh", "-c", script};
    spec_.on_output = [this](int stream, std::string_view bytes) { (stream == 1 ? out_ : errors_) += bytes; };
    return Must(RunInSandbox(spec_));
  }

  SandboxSpec spec_;
  std::string out_;
  std::string errors_;
};

TEST_F(Sandbox, GivesOutputAndStatus) {
  EXPECT_EQ(Shell("echo out; echo error >&2; exit 7").status, 7);
  EXPECT_EQ(out_, "out\n");
  EXPECT_EQ(errors_, "error\n");
  EXPECT_EQ(Shell("kill -SEGV $$").status, 139);
}

TEST_F(Sandbox, SeesAndChangesNothingOutside) {
  const TempDir folder;
  const std::string secret = folder.Write("secret", "x");
  EXPECT_NE(Shell("cat " + secret).status, 0);
  EXPECT_NE(Shell("cat /etc/passwd").status, 0);
  EXPECT_EQ(Shell("test -w /usr || test -w / || test -w /dev").status, 1);
  Shell("mkdir -p " + folder.path() + "; touch " + (folder / "made"));
  EXPECT_THAT(Must(ListFolder(folder.path())), testing::ElementsAre("secret"));
  Shell("tail -n +3 /proc/net/dev | cut -d: -f1");
  EXPECT_THAT(Words(out_), testing::ElementsAre("lo"));
  Shell("grep CapEff /proc/self/status");
  EXPECT_THAT(out_, HasSubstr("0000000000000000"));
}

TEST_F(Sandbox, ServesOnlyTheSystemCallsThatAReplayNeeds) {
  // Each call has arguments with which it would change nothing if the kernel did serve it.
  const auto is_served = [&](long number, long first = 0, long second = 0) {
    EXPECT_EQ(
        Shell(Format("perl -e 'syscall({}, {}, {}, 0, 0, 0); print $! + 0'", number, first, second)).status,
        0);
    return out_ != std::to_string(ENOSYS);
  };
  for (const long number :
       {SYS_socket, SYS_keyctl, SYS_add_key, SYS_bpf, SYS_perf_event_open, SYS_io_uring_setup, SYS_mount,
        SYS_unshare, SYS_shmget, SYS_memfd_create, SYS_clone3})
    EXPECT_FALSE(is_served(number)) << number;
  // CLONE_THREAD is invalid by itself.
  EXPECT_TRUE(is_served(SYS_clone, CLONE_THREAD));
  EXPECT_FALSE(is_served(SYS_clone, CLONE_THREAD | CLONE_NEWNET));
  EXPECT_TRUE(is_served(SYS_ioctl, -1, FIONREAD));
  EXPECT_FALSE(is_served(SYS_ioctl, -1, TIOCSTI));
  EXPECT_FALSE(is_served(SYS_ptrace, -1));
  // The shim leaves protection keys to the kernel, which may have been built without them.
  const bool has_keys = syscall(SYS_pkey_free, -1) == 0 || errno != ENOSYS;
  EXPECT_EQ(is_served(SYS_pkey_free, -1), has_keys);
#ifdef __x86_64__
  EXPECT_EQ(Shell(Format("perl -e 'syscall({})'", __X32_SYSCALL_BIT | SYS_getpid)).status, 128 + SIGSYS);
#endif
}

TEST_F(Sandbox, HidesAFolderOfTheSystem) {
  EXPECT_EQ(Shell("test -e /usr/include/stdio.h").status, 0);
  spec_.hidden = {"/usr/include"};
  EXPECT_EQ(Shell("test -e /usr/include/stdio.h").status, 1);
}

TEST_F(Sandbox, HasOnlyWhatItIsGiven) {
  const TempDir folder;
  const Fd stray(open("/dev/null", O_RDONLY));
  const Fd passed = Must(MakeSealedMemoryFile("test", "passed "));
  const Fd copied = Must(MakeSealedMemoryFile("test", "copied "));
  spec_.environment = {"ONLY=a=b", std::string("CUT=x\0--bind", 12)};
  spec_.working_folder = "/home/app";
  spec_.descriptors = {{passed.get(), 4}};
  spec_.files = {{copied.get(), "/opt/copy"}};
  spec_.binds = {{folder.Write("bound", "bound "), "/opt/bound"}};
  Shell("cat - /opt/copy /opt/bound <&4; env | sort; ls /proc/$$/fd; true");
  EXPECT_EQ(out_, "passed copied bound CUT=x\nONLY=a=b\nPWD=/home/app\n0\n1\n2\n4\n");
}

TEST_F(Sandbox, AddressesRepeat) {
  Shell("grep -E 'stack|heap' /proc/self/maps");
  const std::string first = out_;
  Shell("grep -E 'stack|heap' /proc/self/maps");
  EXPECT_THAT(first, HasSubstr("stack"));
  EXPECT_EQ(out_, first);
}

TEST_F(Sandbox, RunsAsAnotherUserWhenItCan) {
  spec_.user = UnprivilegedUser();
  Shell("cat /proc/self/uid_map");
  EXPECT_EQ(Words(out_).at(0), std::to_string(geteuid() == 0 ? spec_.user->uid : geteuid()));
  EXPECT_NE(Words(out_).at(0), "0");
}

TEST_F(Sandbox, EndsAtEachLimit) {
  spec_.limits = {.time = 100 * kMillisecond};
  EXPECT_EQ(Shell("sleep 600").end, End::kOutOfTime);
  spec_.limits = {.memory_bytes = 32 * kMiB};
  EXPECT_EQ(Shell("(head -c 64M /dev/zero; sleep 600) | tail").end, End::kOutOfMemory);
  spec_.limits = {.threads = 8};
  EXPECT_EQ(Shell("for n in $(seq 10); do sleep 600 & done; wait").end, End::kTooManyThreads);
  spec_.limits = {.output_bytes = 1000};
  EXPECT_EQ(Shell("yes").end, End::kTooMuchOutput);
  EXPECT_EQ(out_.size(), 1000);
  spec_.limits = {.tmp_bytes = kMiB};
  EXPECT_NE(Shell("head -c 2M /dev/zero > /tmp/large").status, 0);
  EXPECT_THAT(errors_, HasSubstr("No space left"));
  spec_.keep_going = [] { return false; };
  EXPECT_EQ(Shell("sleep 600").end, End::kStopped);
}

TEST_F(Sandbox, EndsWithItsCommandThoughAChildLives) { EXPECT_EQ(Shell("sleep 600 & exit 3").status, 3); }

TEST_F(Sandbox, SaysWhyItCouldNotStart) {
  spec_.command = {"/no/such/program"};
  spec_.on_output = [](int, std::string_view) {};
  EXPECT_THAT(ErrorOf(RunInSandbox(spec_)), HasSubstr("No such file"));
}

}  // namespace
}  // namespace jankbox::replay
