// A Hook is one function of libc that the shim replaces, or a kind of event that the shim adds by itself.
// JB_WRAP defines the former.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

namespace jankbox::shim {

enum Traits : uint32_t {
  kPlain = 0,
  kBlocks = 1 << 0,    // Signal handlers run inside it, and in serial mode other threads do.
  kReleases = 1 << 1,  // Another thread can see its effect before it returns, so its start is an event too.
  // What a table's row does to its first argument:
  kWritesTo = 1 << 2,
  kCloses = 1 << 3,
  kDuplicates = 1 << 4,
  kWritesAt = 1 << 5,  // Or changes the file in some other way than by appending.
  kOpensPath = 1 << 6,
  kReadsFrom = 1 << 7,
  kOpensChannel = 1 << 8,  // Its result, or the pair that it fills in, can order threads; see table.cc.
  kReadsFile = 1 << 12,    // It may be a regular file; see log/tracked_files.h.
  kChangesFile = 1 << 13,
  kAtOffset = 1 << 14,  // The fourth argument says where in that file.
  kReads = kReadsFrom | kBlocks,
  kWrites = kWritesTo | kBlocks | kReleases,
};

// Builds differ in the variant that they call: __pread64_chk and pread are one operation.
constexpr std::string_view OperationOf(std::string_view symbol) {
  if (symbol.starts_with("__")) symbol.remove_prefix(2);
  for (const std::string_view suffix : {"_chk", "_2", "64"}) {
    if (symbol.ends_with(suffix)) symbol.remove_suffix(suffix.size());
  }
  return symbol;
}

struct alignas(64) Hook {
  constexpr explicit Hook(const char* name, uint32_t hook_traits = kPlain)
      : symbol(name), operation(OperationOf(name)), traits(hook_traits) {}

  void* Real() {
    void* function = real.load(std::memory_order_relaxed);
    return function != nullptr ? function : Resolve();
  }
  void* Resolve();

  const char* symbol;
  std::string_view operation;
  uint32_t traits;
  std::atomic<void*> real{nullptr};
  std::atomic<uint32_t> index_and_one{0};  // Its index among the log's names, plus one; 0 until looked up.
};

// Returns the hooks that JB_WRAP defines.
std::span<Hook> AllHooks();
// Looks up every real function at the start, because later a thread that is waiting for its turn may hold the
// loader's lock.
void ResolveAllHooks();

}  // namespace jankbox::shim

// Starts the definition that takes the place of libc's `name`. In C++ it is called jb_NAME, which keeps it
// clear of the declaration in libc's header.
#define JB_WRAP(Result, name, traits, ...)                                                  \
  [[gnu::section("jb_hooks"), gnu::used]] static constinit Hook hook_##name(#name, traits); \
  typedef Result Function_##name(__VA_ARGS__);                                              \
  extern "C" [[gnu::visibility("default")]] Result jb_##name(__VA_ARGS__) __asm__(#name);   \
  Result jb_##name(__VA_ARGS__)

// Makes `other` another name of a function that JB_WRAP defined in this file.
#define JB_ALIAS(other, name) \
  extern "C" [[gnu::visibility("default"), gnu::alias(#name)]] Function_##name jb_##other __asm__(#other)

#define JB_REAL(name) (reinterpret_cast<Function_##name*>(hook_##name.Real()))
#define JB_CALLER __builtin_return_address(0)
