// The calling thread's id, cached so that it costs a system call only once.
#pragma once

#include <unistd.h>

#include <cstdint>

namespace jankbox::sdk {

// Initial-exec, since the general model costs a call for each event. Zero until it is known.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local uint32_t cached_thread_id = 0;

inline uint32_t ThreadId() {
  if (cached_thread_id == 0) cached_thread_id = gettid();
  return cached_thread_id;
}

inline void ForgetThreadId() { cached_thread_id = 0; }

}  // namespace jankbox::sdk
