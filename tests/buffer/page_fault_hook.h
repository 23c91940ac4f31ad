#pragma once

#include <csignal>
#include <functional>

namespace jankbox::buffer {

// Interrupts the thread at its first store to the page of `address`, runs `action` in a signal handler,
// and lets the store go ahead. That puts a race at one exact step, with no hook in the code under test.
// Only one may exist at a time. Other mappings of the same memory do not trip it.
class PageFaultHook {
 public:
  PageFaultHook(const void* address, std::function<void()> action);
  ~PageFaultHook();
  PageFaultHook(const PageFaultHook&) = delete;
  PageFaultHook& operator=(const PageFaultHook&) = delete;

  bool fired() const { return fired_ != 0; }

 private:
  static void OnFault(int signal);
  void Disarm();

  void* page_;
  std::function<void()> action_;
  struct sigaction before_ {};
  volatile sig_atomic_t fired_ = 0;
};

}  // namespace jankbox::buffer
