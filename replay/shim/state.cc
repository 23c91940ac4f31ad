#include "replay/shim/state.h"

#include <sys/mman.h>

#include <algorithm>

#include "replay/shim/kernel.h"
#include "replay/shim/loaded_objects.h"
#include "replay/shim/log/writer.h"
#include "replay/shim/start.h"

namespace jankbox::shim {

constinit Process process;
constinit thread_local Thread self;

bool IsProgramCall(const void* caller) {
  if (self.depth != 0) return false;
  if (CurrentMode() == Mode::kUnstarted) Start();
  if (CurrentMode() < Mode::kRecord || IsToolCode(caller)) return false;
  if (self.id == 0 && !Replaying()) Abandon("a thread that libc started by itself made a call");
  return self.id != 0;
}

char* MapForShim(int fd, size_t size, int flags) {
  constexpr size_t kStep = size_t{1} << 21;
  static constinit std::atomic<uintptr_t> next{uintptr_t{1} << 44};
  // Sanitizers keep most of the address space for themselves.
  const uintptr_t hint = HasSanitizer() ? 0 : next.fetch_add((size / kStep + 1) * kStep);
  const long address = Syscall(SYS_mmap, hint, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE, fd, 0);
  return address < 0 ? nullptr : reinterpret_cast<char*>(address);
}

void* Allocate(size_t size) {
  static constinit Lock lock;
  static constinit char* free_space = nullptr;
  static constinit size_t free_size = 0;
  size = (size + 15) & ~size_t{15};
  lock.Take();
  if (size > free_size) {
    free_size = std::max<size_t>(size, 1 << 20);
    free_space = MapForShim(-1, free_size, MAP_PRIVATE | MAP_ANONYMOUS);
    if (free_space == nullptr) __builtin_trap();
  }
  free_size -= size;
  void* block = free_space + free_size;
  lock.Release();
  return block;
}

}  // namespace jankbox::shim
