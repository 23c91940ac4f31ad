#include "replay/shim/call/hook.h"

#include <dlfcn.h>

#include "replay/shim/state.h"

namespace jankbox::shim {

// The linker defines these.
extern Hook first_hook[] __asm__("__start_jb_hooks");
extern Hook end_of_hooks[] __asm__("__stop_jb_hooks");

void* Hook::Resolve() {
  const Bypass bypass;
  void* function = dlsym(RTLD_NEXT, symbol);
  if (function == nullptr) dlerror();  // Clears the error, or the program's next dlerror would report it.
  real.store(function, std::memory_order_relaxed);
  return function;
}

std::span<Hook> AllHooks() { return {+first_hook, +end_of_hooks}; }

void ResolveAllHooks() {
  for (Hook& hook : AllHooks()) hook.Real();
}

}  // namespace jankbox::shim
