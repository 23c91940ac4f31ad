#include "events/pairing/file_pairing.h"

#include <gtest/gtest.h>

#include <string>

#include "base/format.h"

namespace jankbox::events {
namespace {

class FilePairing : public testing::Test {
 protected:
  static FileAccess Write(uint32_t tid, uint64_t offset, int32_t result = 0) {
    return {.operation = FileOperation::kWrite, .inode = 12, .offset = offset, .result = result, .tid = tid};
  }

  std::string seen_;
  FilePairer pairer_{[this](const FileAccess& access, Nanos time) {
    const bool ended = access.duration != kUnknownLatency;
    seen_ += Format("op{} tid{} at{} {}; ", static_cast<int>(access.operation), access.tid, time,
                    ended ? Format("took{} ={}", access.duration, access.result) : "open");
  }};
};

TEST_F(FilePairing, AnEndBelongsToItsOwnThreadOrElseToTheOldest) {
  for (const uint32_t tid : {1, 2, 3}) pairer_.Begin(Write(tid, 4096), tid);
  pairer_.End(Write(2, 4096, 100), 10);
  pairer_.End(Write(99, 4096, -EIO), 20);
  EXPECT_EQ(seen_, "op1 tid2 at10 took8 =100; op1 tid1 at20 took19 =-5; ");
}

TEST_F(FilePairing, EitherEndOfASyncCanTellItsKind) {
  pairer_.Begin({.operation = FileOperation::kFdatasync, .inode = 12, .tid = 1}, 1);
  pairer_.Begin({.operation = FileOperation::kFsync, .inode = 12, .tid = 2}, 2);
  pairer_.End({.operation = FileOperation::kFsync, .inode = 12, .tid = 1}, 5);
  pairer_.End({.operation = FileOperation::kFdatasync, .inode = 12, .tid = 2}, 7);
  EXPECT_EQ(seen_, "op3 tid1 at5 took4 =0; op3 tid2 at7 took5 =0; ");
}

TEST_F(FilePairing, HalfAnAccessIsKeptWithNoDuration) {
  pairer_.End(Write(1, 0), 1);
  pairer_.Begin(Write(2, 0), 2);
  pairer_.Begin(Write(2, 0), 3);
  pairer_.Expire(4);
  EXPECT_EQ(seen_, "op1 tid1 at1 open; op1 tid2 at3 open; ");
  seen_.clear();
  pairer_.Abandon(5);
  pairer_.Abandon(6);
  EXPECT_EQ(seen_, "op1 tid2 at5 open; ");
}

}  // namespace
}  // namespace jankbox::events
