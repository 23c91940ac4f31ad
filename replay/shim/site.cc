#include "replay/shim/site.h"

#include <dlfcn.h>

#include "replay/shim/state.h"

namespace jankbox::shim {

// The linker defines these.
extern Site first_site[] __asm__("__start_jb_sites");
extern Site end_of_sites[] __asm__("__stop_jb_sites");

void* Site::Resolve() {
  const Bypass bypass;
  void* function = dlsym(RTLD_NEXT, symbol);
  if (function == nullptr) dlerror();  // Clears the error, or the program's next dlerror would report it.
  real.store(function, std::memory_order_relaxed);
  return function;
}

std::span<Site> AllSites() { return {+first_site, +end_of_sites}; }

void ResolveAllSites() {
  for (Site& site : AllSites()) site.Real();
}

}  // namespace jankbox::shim
