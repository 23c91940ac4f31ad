#include "tests/buffer/page_fault_hook.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <utility>

namespace jankbox::buffer {
namespace {

PageFaultHook* armed_hook = nullptr;

}  // namespace

PageFaultHook::PageFaultHook(const void* address, std::function<void()> action)
    : page_(reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) / getpagesize() * getpagesize())),
      action_(std::move(action)) {
  armed_hook = this;
  struct sigaction handler {};
  handler.sa_handler = OnFault;
  sigaction(SIGSEGV, &handler, &before_);
  mprotect(page_, 1, PROT_READ);
}

PageFaultHook::~PageFaultHook() {
  Disarm();
  armed_hook = nullptr;
}

void PageFaultHook::Disarm() {
  mprotect(page_, 1, PROT_READ | PROT_WRITE);
  sigaction(SIGSEGV, &before_, nullptr);
}

void PageFaultHook::OnFault(int /*signal*/) {
  armed_hook->Disarm();
  armed_hook->fired_ = 1;
  armed_hook->action_();
}

}  // namespace jankbox::buffer

#if defined(__SANITIZE_THREAD__)
// An action may allocate, though it runs in a signal handler: it interrupts a store to the pool, never
// malloc.
extern "C" [[gnu::visibility("default")]] const char* __tsan_default_options() {
  return "report_signal_unsafe=0";
}
#endif
