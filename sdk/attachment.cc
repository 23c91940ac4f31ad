#include "sdk/attachment.h"

#include <sys/mman.h>

namespace jankbox::sdk {

std::atomic<const Attachment*> current_attachment{nullptr};

char* MappingSlots::Map(int fd, size_t size) {
  // Mapped without access first: in an app that locks all its memory, the kernel would otherwise fill in
  // the pool's whole address range.
  void* address = mmap(nullptr, size, PROT_NONE, MAP_SHARED | MAP_NORESERVE, fd, 0);
  if (address == MAP_FAILED) return nullptr;
  munlock(address, size);
  madvise(address, size, MADV_DONTDUMP);
  if (mprotect(address, size, PROT_READ | PROT_WRITE) != 0) {
    munmap(address, size);
    return nullptr;
  }
  Slot& slot = slots_[next_++ % slots_.size()];
  if (slot.size < size ||
      mremap(address, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, slot.address) == MAP_FAILED) {
    slot = {address, size};
  }
  return static_cast<char*>(slot.address);
}

}  // namespace jankbox::sdk
