#include "sdk/attachment.h"

#include <sys/mman.h>

namespace jankbox::sdk {

std::atomic<const Attachment*> current_attachment{nullptr};
std::atomic<const Attachment*> latest_attachment{nullptr};

char* MappingSlots::Map(int fd, size_t size) {
  Slot& slot = slots_[next_ % slots_.size()];
  // A mapping that replaces another starts small, and grows as it moves there. A 32-bit app may have no
  // room for a third pool, even for a moment.
  const bool replaces = slot.size >= size;
  const size_t first_size = replaces ? 1 : size;
  // The file is mapped without access first. In an app that locks all its memory, the kernel would otherwise
  // allocate the pool's whole address range.
  void* const first = mmap(nullptr, first_size, PROT_NONE, MAP_SHARED | MAP_NORESERVE, fd, 0);
  if (first == MAP_FAILED) return nullptr;
  munlock(first, first_size);
  madvise(first, first_size, MADV_DONTDUMP);
  if (mprotect(first, first_size, PROT_READ | PROT_WRITE) != 0 ||
      (replaces &&
       mremap(first, first_size, size, MREMAP_MAYMOVE | MREMAP_FIXED, slot.address) == MAP_FAILED)) {
    munmap(first, first_size);
    slot = {};  // So that the next try maps afresh.
    return nullptr;
  }
  if (!replaces) slot = {first, size};
  ++next_;
  return static_cast<char*>(slot.address);
}

}  // namespace jankbox::sdk
