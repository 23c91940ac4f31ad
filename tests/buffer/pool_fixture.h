// A small pool, and one thread that plays a writer on each of several lanes, so that every test decides
// the exact order of events.
#pragma once

#include <sys/stat.h>

#include <deque>
#include <memory>

#include "buffer/pool.h"
#include "tests/buffer/audit.h"
#include "tests/buffer/both_paths.h"
#include "tests/buffer/cpus.h"
#include "tests/support/results.h"

namespace jankbox::buffer {

class PoolFixture : public OnBothPaths {
 protected:
  static constexpr uint32_t kLanes = 2;
  static constexpr uint32_t kPerBlock = kBlockWords / kShortRecordWords;

  PoolFixture() { MakePool(64 * (cpu_ + kLanes)); }

  void MakePool(uint32_t blocks) {
    blocks_ = blocks;
    pool_ = Must(Pool::Create({.bytes = blocks * kBlockBytes,
                               .max_bytes = 4 * blocks * kBlockBytes,
                               .cycle_counter = CycleCounterIsTrusted(),
                               .lanes = cpu_ + kLanes}));
    open_ = view().geometry.open_blocks;
    client_mapping_ = Must(Mapping::ReadWrite(pool_->fd(), view().geometry.bytes()));
    client_ = PoolView(client_mapping_.data(), view().geometry);
    sources_.clear();
    for (uint32_t lane = 0; lane < kLanes; ++lane) sources_.emplace_back(lane);
  }

  const PoolView& view() const { return pool_->view(); }
  Writer WriterOn(uint32_t lane, uint16_t id = 1) const { return {client_, id, GetParam(), lane}; }
  SharedWord& LaneWord(uint32_t lane) const {
    return (IsAtomic() ? view().atomic_lanes : view().rseq_lanes)[cpu_ + lane].position;
  }
  Position BlockOf(uint32_t lane) const { return {LaneWord(lane).load()}; }

  void Write(uint32_t lane, uint64_t records) {
    const Writer writer = WriterOn(lane);
    for (uint64_t i = 0; i < records; ++i) ASSERT_TRUE(sources_[lane].WriteShort(writer));
  }
  void Fill(uint32_t lane, uint32_t blocks) { Write(lane, uint64_t{blocks} * kPerBlock); }
  // Takes as many blocks as Fill, at a small part of the cost, with one record in each.
  void Advance(uint32_t lane, uint32_t blocks) {
    const Writer writer = WriterOn(lane);
    for (uint32_t i = 0; i < blocks; ++i) {
      LaneWord(lane).store(Position::Of(BlockOf(lane).sequence(), view().geometry.capacity).word);
      ASSERT_TRUE(sources_[lane].WriteShort(writer));
    }
  }
  uint64_t Written(uint32_t lane) const { return sources_[lane].progress().count; }

  // One window, taken in any number of rounds. Each round is audited.
  struct Capture {
    explicit Capture(Pool& pool) : freezer(pool) {}
    Freezer freezer;
    CopiedWindow window;
    Freezer::Round round;
    Findings findings;
  };
  void CopyRound(Capture& capture, const Freezer::Request& request) {
    std::vector<Progress> before;
    for (const Source& source : sources_) before.push_back(source.progress());
    capture.round = capture.freezer.Copy(request).value();
    capture.findings = capture.window.Audit(before, capture.round.complete_since);
    EXPECT_TRUE(capture.findings.sound()) << capture.findings;
  }
  void CopyRound(Capture& capture) { CopyRound(capture, capture.window.Request()); }
  Capture Freeze() {
    Capture capture(*pool_);
    CopyRound(capture);
    return capture;
  }

  // What the kernel has allocated for the pool, its headers included.
  uint64_t AllocatedBlocks() const {
    struct stat status {};
    EXPECT_EQ(fstat(pool_->fd(), &status), 0);
    return status.st_blocks * 512 / kBlockBytes;
  }

  const uint32_t cpu_ = AllowedCpus().front();
  const PinnedToCpu pinned_{cpu_};
  uint32_t blocks_ = 0;
  uint32_t open_ = 0;
  std::unique_ptr<Pool> pool_;
  Mapping client_mapping_;
  PoolView client_;  // As an app has it: the same memory at another address.
  std::deque<Source> sources_;
};

}  // namespace jankbox::buffer
