// The calling thread's id, cached so that it costs a system call only once.
#pragma once

#include <unistd.h>

#include <cstdint>

#include "sdk/shim.h"

namespace jankbox::sdk {

// These use initial-exec TLS, since the general model costs a call for each event. An id is zero until it is
// known. Under the replay shim cached_thread_id stays zero, which sends every event down the slow path, where
// the shim is bypassed.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local uint32_t cached_thread_id = 0;
[[gnu::tls_model("initial-exec")]] inline constinit thread_local uint32_t thread_id_under_shim = 0;

inline uint32_t ThreadId() {
  uint32_t& id = Shim() == nullptr ? cached_thread_id : thread_id_under_shim;
  if (id == 0) id = gettid();
  return id;
}

inline void ForgetThreadId() { cached_thread_id = thread_id_under_shim = 0; }

}  // namespace jankbox::sdk
