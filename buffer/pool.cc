#include "buffer/pool.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/files.h"
#include "base/text.h"
#include "base/units.h"
#include "buffer/header_scan.h"

namespace jankbox::buffer {
namespace {

constexpr uint32_t kOpenBlocksPerLane = 8;
// Open blocks are partly empty, and an equal number of the oldest blocks are incomplete, so open blocks must
// be a small share of the pool.
constexpr uint32_t kMinBlocksPerOpenBlock = 4;
// Address space for blocks that have left the ring while a writer still holds them.
constexpr uint32_t kLeavingBlocks = 1024;

// Calls `act(first, count)` for each run of neighbouring blocks.
template <class Action>
void ForEachRun(std::span<const uint32_t> ascending, Action act) {
  for (size_t first = 0, end = 0; first < ascending.size(); first = end) {
    while (end < ascending.size() && ascending[end] - ascending[first] == end - first) ++end;
    act(ascending[first], end - first);
  }
}

void PunchHole(int fd, size_t offset, size_t bytes) {
  // A failure only leaves the memory in use until the pool is destroyed.
  (void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(offset),
                  static_cast<off_t>(bytes));
}

Status CheckPoolSize(uint64_t bytes, const Geometry& geometry, uint64_t max_bytes) {
  const uint64_t least = uint64_t{kMinBlocksPerOpenBlock} * geometry.open_blocks * kBlockBytes;
  if (bytes < least) {
    return Fail("a pool of {} is too small for this many CPUs; give at least {}", FormatSize(bytes),
                FormatSize(least));
  }
  if (bytes > max_bytes) {
    return Fail("a pool of {} is above pool.max_size ({}); give less, or raise that and restart the agent",
                FormatSize(bytes), FormatSize(max_bytes));
  }
  return {};
}

}  // namespace

bool CycleCounterIsTrusted() {
#if defined(__x86_64__)
  const auto source = ReadFile("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  return source && Trim(*source) == "tsc";
#else
  return false;
#endif
}

Result<std::unique_ptr<Pool>> Pool::Create(const Options& options) {
  const auto count_cpus = [&](int which) {
    return options.lanes != 0 ? options.lanes : static_cast<uint32_t>(sysconf(which));
  };
  const uint32_t online = count_cpus(_SC_NPROCESSORS_ONLN);
  const auto blocks = static_cast<uint32_t>(options.bytes / kBlockBytes);
  const Geometry geometry{
      .capacity = static_cast<uint32_t>(2 * (options.max_bytes / kBlockBytes) + kLeavingBlocks),
      .lanes = count_cpus(_SC_NPROCESSORS_CONF),
      .open_blocks = std::clamp(blocks / kMinBlocksPerOpenBlock, 2 * online, kOpenBlocksPerLane * online),
      .cycle_counter = options.cycle_counter,
  };
  JB_TRY(CheckPoolSize(options.bytes, geometry, options.max_bytes));
  if (options.max_bytes > SIZE_MAX / 4)
    return Fail("pool.max_size does not fit this machine's address space; lower it");
  Fd file = JB_TRY(MakeFixedMemoryFile("jankbox-pool", geometry.bytes()));
  Mapping mapping = JB_TRY(Mapping::ReadWrite(file.get(), geometry.bytes()));
  return std::unique_ptr<Pool>(
      new Pool(std::move(file), std::move(mapping), geometry, blocks, options.max_bytes));
}

Pool::Pool(Fd file, Mapping mapping, const Geometry& geometry, uint32_t blocks, uint64_t max_bytes)
    : file_(std::move(file)),
      mapping_(std::move(mapping)),
      view_(mapping_.data(), geometry),
      ring_(view_, blocks),
      max_bytes_(max_bytes) {
  std::vector<uint32_t> used = ring_.OldestFirst();
  std::sort(used.begin(), used.end());
  Prefault(used);
}

Pool::~Pool() {
  // This head closes every block and offers no next one. The control words are not erased, since a zero head
  // would make a blank lane look open.
  view_.control->head.store(Position::Of(kMaxSequence, view_.geometry.capacity).word);
  PunchHole(file_.get(), sizeof(Control), mapping_.size() - sizeof(Control));
}

Status Pool::CheckSize(uint64_t bytes) const { return CheckPoolSize(bytes, view_.geometry, max_bytes_); }

Status Pool::Resize(uint64_t bytes) {
  JB_TRY(CheckSize(bytes));
  const auto blocks = static_cast<uint32_t>(bytes / kBlockBytes);
  if (blocks > ring_.size()) {
    const std::vector<uint32_t> added = ring_.UnusedBlocks(blocks - ring_.size());
    Prefault(added);
    spliced_cleanly_ &= ring_.Insert(added);
  } else {
    spliced_cleanly_ &= ring_.Remove(ring_.size() - blocks);
    ReleaseRetired();
  }
  if (!spliced_cleanly_)
    return Fail("a client has damaged the pool; try again once the agent has replaced it");
  return {};
}

void Pool::WithSpareBlocks(const std::function<void(std::span<const uint32_t>)>& read) {
  const uint32_t size = ring_.size();
  const std::vector<uint32_t> before = ring_.OldestFirst();
  spliced_cleanly_ &= ring_.Insert(ring_.UnusedBlocks(size));
  read(before);
  spliced_cleanly_ &= ring_.Remove(ring_.size() - size);
  ReleaseRetired();
}

uint64_t Pool::CompleteSince() const {
  const HeaderScan scan = HeaderScan::Of(view_, ring_.OldestFirst());
  return scan.CompleteSince(scan.lost);
}

size_t Pool::Reclaim(const std::function<bool(uint16_t writer)>& is_dead) {
  size_t still_busy = 0;
  for (const uint32_t index : ring_.OldestFirst()) {
    BlockState state = view_.State(index);
    if (state.kind() != BlockKind::kBusy) continue;
    const BlockState freed = BlockState::Of(state.sequence(), BlockKind::kAtomic, 0, state.used());
    if (!is_dead(state.owner()) ||
        !view_.headers[index].state.compare_exchange_strong(state.word, freed.word)) {
      ++still_busy;
    }
  }
  ReleaseRetired();
  return still_busy;
}

// Pages are allocated here, so that no app pays for allocating and clearing one in the middle of a frame.
void Pool::Prefault(std::span<const uint32_t> ascending) const {
  ForEachRun(ascending, [&](uint32_t first, size_t count) {
    if (madvise(view_.Block(first), count * kBlockBytes, MADV_POPULATE_WRITE) == 0) return;
    for (size_t i = 0; i < count; ++i) *static_cast<volatile uint64_t*>(view_.Block(first + i)) = 0;
  });
}

void Pool::ReleaseRetired() {
  ForEachRun(ring_.RetireLeaving(), [&](uint32_t first, size_t count) {
    PunchHole(file_.get(), view_.geometry.blocks_offset() + size_t{first} * kBlockBytes, count * kBlockBytes);
  });
}

}  // namespace jankbox::buffer
