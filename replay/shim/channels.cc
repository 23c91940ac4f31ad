#include "replay/shim/channels.h"

#include <iterator>

#include "replay/shim/state.h"

extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);

namespace jankbox::shim {
namespace {

// Threads also order their work through channels: pipes, socket pairs and eventfds. Replay does not really
// use those, so it tells TSan of the order, or TSan would report false races. TSan knows a channel by the
// address of one end's entry in this table, which is indexed by descriptor. Without TSan, or in recording,
// these functions do nothing.
constinit void* channel_of[1024] = {};

bool IsWatched(int fd) {
  return __tsan_acquire != nullptr && Replaying() && static_cast<unsigned>(fd) < std::size(channel_of);
}

}  // namespace

void OpenChannel(int one_end, int other_end) {
  if (IsWatched(one_end) && IsWatched(other_end))
    channel_of[one_end] = channel_of[other_end] = &channel_of[one_end];
}

void CloseChannel(int fd) {
  if (IsWatched(fd)) channel_of[fd] = nullptr;
}

void BeforeSending(int fd) {
  if (IsWatched(fd) && channel_of[fd] != nullptr) __tsan_release(channel_of[fd]);
}

void AfterReceiving(int fd) {
  if (IsWatched(fd) && channel_of[fd] != nullptr) __tsan_acquire(channel_of[fd]);
}

}  // namespace jankbox::shim
