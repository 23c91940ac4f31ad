#include "base/system.h"

#include <gtest/gtest.h>

namespace jankbox {
namespace {

TEST(Accounts, AreFoundByNameOrByNumber) {
  EXPECT_EQ(FindAccount("root").value_or(Account{1, 1}).user, 0);
  EXPECT_EQ(FindGroup("root"), 0);
  const Account numbered = FindAccount("9999:3003").value_or(Account{});
  EXPECT_EQ(numbered.user, 9999);
  EXPECT_EQ(numbered.group, 3003);
  EXPECT_EQ(FindGroup("3003"), 3003);
}

TEST(Accounts, ANumberThatWouldChangeNothingIsRefused) {
  for (const char* name : {"4294967295:1", "1:4294967295", "-1:1", "1:", ":", "1:2:3"})
    EXPECT_FALSE(FindAccount(name)) << name;
}

}  // namespace
}  // namespace jankbox
