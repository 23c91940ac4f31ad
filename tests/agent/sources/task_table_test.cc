#include "agent/sources/task_table.h"

#include <gtest/gtest.h>
#include <sched.h>

#include "base/units.h"
#include "buffer/pool.h"
#include "tests/support/results.h"

namespace jankbox::agent {
namespace {

using events::TextKind;

TEST(TextTable, ForgetsTheLeastRecentAndNeverReusesAnId) {
  TextTable table(500);
  const events::TextId kept = table.Intern(TextKind::kPath, "kept");
  const events::TextId forgotten = table.Intern(TextKind::kPath, "forgotten");
  EXPECT_EQ(table.Intern(TextKind::kPath, "kept"), kept);
  EXPECT_NE(table.Intern(TextKind::kKernel, "kept"), kept);
  EXPECT_TRUE(table.Copy().contains(kept));
  EXPECT_FALSE(table.Copy().contains(forgotten));
  EXPECT_NE(table.Intern(TextKind::kPath, "forgotten"), forgotten);
}

TEST(TextTable, ShrinksOnlyByTextThatNoRecordNeeds) {
  TextTable table;
  const auto fill = [&](const char* prefix) {
    for (int number = 0; number < 5000; ++number)
      table.Intern(TextKind::kPath, prefix + std::to_string(number));
  };
  fill("old");
  const Nanos oldest_record = MonoNow();
  fill("new");
  EXPECT_EQ(table.Copy().size(), 10'000u);
  table.ExpireBefore(oldest_record);
  EXPECT_EQ(table.Copy().size(), 5000u);
  EXPECT_EQ(table.Copy().begin()->second.value, "new0");
  table.ExpireBefore(kNever);
  EXPECT_FALSE(table.is_large());
}

class ScopedTasks : public testing::Test {
 protected:
  // Above any pid that the test itself could have.
  static constexpr uint32_t kRoot = 4'194'300, kStranger = 4'194'301;

  ScopedTasks() { tasks_.Reconcile(SweepAt(10)); }

  static Sweep SweepAt(Nanos time) {
    return {time,
            true,
            {{.stat = {.pid = 2, .name = "kthreadd", .kernel_thread = true}},
             {.stat = {.pid = kRoot, .name = "root", .ppid = 1}, .in_scope = true, .executable = "/opt/root"},
             {.stat = {.pid = kStranger, .ppid = 1}}}};
  }

  std::optional<events::TaskIdentity> Live(uint32_t tid) {
    for (const events::LiveTask& task : tasks_.Inventory()) {
      if (task.identity.tid == tid) return task.identity;
    }
    return std::nullopt;
  }

  events::Text NameOf(uint32_t tid) {
    const events::TextId name = Live(tid).value().name;
    return texts_.Copy().at(name);
  }

  std::unique_ptr<buffer::Pool> pool_ =
      Must(buffer::Pool::Create({.bytes = kMiB, .max_bytes = kMiB, .lanes = 1}));
  RecordSink sink_{buffer::Writer(pool_->view(), 0, buffer::WritePath::kAtomic)};
  TextTable texts_;
  TaskTable tasks_{texts_, sink_, true};
};

TEST_F(ScopedTasks, ThreadsAndChildrenInheritFromWhoMadeThem) {
  tasks_.Fork(20, kRoot, 101, "root", CLONE_THREAD);
  tasks_.Fork(21, 101, 102, "root", 0);
  tasks_.Rename(22, 102, "root", "sleep");
  tasks_.Exec(23, 102, 102, "/usr/bin/sleep");
  EXPECT_EQ(Live(101).value().pid, kRoot);
  EXPECT_EQ(Live(102).value().ppid, kRoot);
  EXPECT_EQ(NameOf(102).value, "sleep");
  EXPECT_EQ(NameOf(102).executable, "/usr/bin/sleep");
  EXPECT_EQ(tasks_.ScopedProcesses(), (std::set<uint32_t>{102, kRoot}));
}

TEST_F(ScopedTasks, NoTextIsKeptOfATaskOutsideTheScope) {
  tasks_.Fork(20, kStranger, 101, "secret", 0);
  tasks_.Rename(21, 101, "secret", "secret2");
  tasks_.Exec(22, 101, 101, "/home/secret");
  EXPECT_EQ(Live(101).value().name, 0u);
  for (const auto& [id, text] : texts_.Copy())
    EXPECT_EQ((text.value + text.executable).find("secret"), std::string::npos);
}

TEST_F(ScopedTasks, OnlyKthreaddMakesKernelThreads) {
  tasks_.Fork(20, 2, 101, "kthreadd", 0);
  tasks_.Fork(21, 101, 102, "kworker", 0);
  tasks_.Fork(22, kRoot, 103, "root", 0);
  tasks_.Rename(23, 103, "root", "kworker/0:1");
  EXPECT_EQ(NameOf(101).kind, TextKind::kKernel);
  EXPECT_EQ(tasks_.RoleOf(102), TaskTable::Role::kOther);
  EXPECT_EQ(NameOf(103).kind, TextKind::kTaskName);
}

TEST_F(ScopedTasks, ASweepDropsTasksWhoseExitWasLostButNotNewerOnes) {
  tasks_.Fork(20, kRoot, 101, "root", 0);
  tasks_.Fork(40, kRoot, 102, "root", 0);
  tasks_.Rename(41, kRoot, "root", "newer");
  tasks_.Reconcile(SweepAt(30));
  EXPECT_FALSE(Live(101));
  EXPECT_TRUE(Live(102));
  EXPECT_EQ(NameOf(kRoot).value, "newer");
}

}  // namespace
}  // namespace jankbox::agent
