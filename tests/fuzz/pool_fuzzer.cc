// The input is a script for a hostile client and the pool's owner: records, stores to any shared word,
// resizes and freezes. What the freezes copy goes through the decoder and the packer, and must come out
// as a valid bundle.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "buffer/freezer.h"
#include "buffer/writer.h"
#include "bundle/pack/writer.h"
#include "bundle/read/validate.h"
#include "events/window_blocks.h"
#include "tests/bundle/window_builder.h"
#include "tests/support/results.h"

namespace jankbox {
namespace {

constexpr uint32_t kLeastBlocks = 8;
constexpr uint32_t kMostBlocks = 16;

void Require(bool holds, std::string_view what) {
  if (holds) return;
  fprintf(stderr, "%.*s\n", static_cast<int>(what.size()), what.data());
  abort();
}

// Reads as zeros past its end.
class Script {
 public:
  explicit Script(std::span<const uint8_t> bytes) : rest_(bytes) {}

  bool ended() const { return rest_.empty(); }
  template <class T>
  T Take() {
    T value = 0;
    const size_t size = std::min(sizeof value, rest_.size());
    if (size > 0) memcpy(&value, rest_.data(), size);
    rest_ = rest_.subspan(size);
    return value;
  }

 private:
  std::span<const uint8_t> rest_;
};

class Stage {
 public:
  explicit Stage(Script script) : script_(script) {}

  // Returns the window's file of blocks.
  std::string Play() {
    while (!script_.ended()) Step();
    Freeze();
    return std::move(file_);
  }

 private:
  void Step() {
    const buffer::PoolView& view = pool_->view();
    const auto order = script_.Take<uint8_t>();
    switch (order % 8) {
      case 0:
        return Scribble(order / 8);
      case 1:
        return Freeze();
      case 2:
        (void)pool_->Resize((kLeastBlocks + order / 8 % (kMostBlocks - kLeastBlocks + 1)) *
                            buffer::kBlockBytes);
        return;
      case 3:
        pool_->Reclaim([&](uint16_t writer) { return writer % 2 == order / 8 % 2; });
        (void)pool_->IsIntact();
        (void)pool_->CompleteSince();
        return;
      case 4:  // The next record takes a new block, so that short inputs can lap the ring.
        view.atomic_lanes[0].position = 0;
        return;
      default:
        return WriteRecord(order / 8, events::AllRecords{});
    }
  }

  // A well-formed start, which random bytes would seldom give, and then any fields.
  template <class... Record>
  void WriteRecord(size_t choice, events::TypeList<Record...>) {
    const Nanos stamp = WindowBuilder::kBegin + (script_.Take<uint8_t>() - 8) * 50 * kMillisecond;
    const auto write = [&](auto words) {
      words[0] |= script_.Take<uint8_t>() * (uint64_t{1} << 61);
      for (size_t i = 1; i < words.size(); ++i) words[i] = script_.Take<uint64_t>();
      // A write that fails has made thousands of attempts, too slow to repeat.
      writable_ = writable_ && writer_.Write(words);
    };
    size_t place = 0;
    ((place++ == choice % sizeof...(Record) ? write(events::Encode(Record{}, stamp)) : void()), ...);
  }

  void Scribble(size_t target) {
    const buffer::PoolView& view = pool_->view();
    const uint32_t index = script_.Take<uint8_t>() % (2 * kMostBlocks);
    const auto bits = script_.Take<uint64_t>();
    const std::array words{&view.control->head, &view.control->lost, &view.rseq_lanes[0].position,
                           &view.atomic_lanes[0].position, &view.headers[index].state};
    target %= words.size() + 3;
    if (target < words.size()) {
      *words[target] ^= bits;
    } else if (target == words.size()) {
      view.headers[index].opened = bits;
    } else if (target == words.size() + 1) {
      view.links[index] ^= static_cast<uint32_t>(bits);
    } else {
      view.Block(index)[script_.Take<uint8_t>()] ^= bits;
    }
  }

  void Freeze() {
    freezer_.Copy({.keep = [&](uint64_t sequence, uint64_t opened, std::span<const uint64_t> words) {
      Require(words.size() <= buffer::kBlockWords, "a copy is longer than a block");
      // Real open times give way to a fixed one, so that an input does the same each time.
      const bool is_real = opened >= began_ && opened <= pool_->view().Now();
      events::AppendBlock(file_, sequence, is_real ? WindowBuilder::kBegin : opened, words);
    }});
  }

  Script script_;
  const uint64_t began_ = MonoNow();
  const std::unique_ptr<buffer::Pool> pool_ =
      Must(buffer::Pool::Create({.bytes = kLeastBlocks * buffer::kBlockBytes,
                                 .max_bytes = kMostBlocks * buffer::kBlockBytes,
                                 .lanes = 1}));
  const buffer::Writer writer_{pool_->view(), 1, buffer::WritePath::kAtomic};
  buffer::Freezer freezer_{*pool_};
  bool writable_ = true;
  std::string file_;
};

void Decode(const std::string& blocks, const events::Window& window) {
  const events::ClockMap clock(window.clock_pairs);
  Nanos previous = 0;
  for (const events::TimedRecord& record : events::ReadWindowBlocks(blocks, clock, window.end).records) {
    Require(record.mono >= previous && record.mono <= window.end, "a record is out of order or range");
    previous = record.mono;
    size_t length = 0;
    events::Visit(record.words, [&]<class Record>(const Record&) { length = events::kWordsOf<Record>; });
    Require(length > 0 && length == events::LengthOf(record.words[0]), "a record has no sound kind");
  }
}

void Pack(const std::string& blocks, const WindowBuilder& builder) {
  const Fd tar = Must(MakeMemoryFile("bundle"));
  Must(bundle::WriteBundle(builder.window, blocks, builder.settings, WindowBuilder::kKey, tar.get()));
  const auto summary = bundle::ValidateFile(Format("/proc/self/fd/{}", tar.get()));
  Require(static_cast<bool>(summary), ErrorOf(summary));
}

}  // namespace
}  // namespace jankbox

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace jankbox;
  Script script({data, size});
  const auto options = script.Take<uint8_t>();
  WindowBuilder builder = WindowBuilder::Jank();
  builder.window.id = std::string(32, '0');
  builder.settings.privacy.anonymize = (options & 1) != 0;
  if ((options & 2) != 0) {
    builder.window.clock_pairs = {{WindowBuilder::kBegin, WindowBuilder::kBegin},
                                  {WindowBuilder::kEnd, WindowBuilder::kEnd}};
  }
  const std::string blocks = Stage(script).Play();
  Decode(blocks, builder.window);
  // Packing takes many times longer than the rest.
  if ((options & 12) == 0) Pack(blocks, builder);
  return 0;
}
