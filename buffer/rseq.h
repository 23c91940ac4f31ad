// Restartable sequences: code that the kernel abandons if the thread is preempted, moved or signalled
// before its last store. That makes per-CPU data safe with no atomic instruction and no cleanup.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "buffer/layout.h"

#if __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#define JANKBOX_HAS_RSEQ_AREA 1
#endif

namespace jankbox::buffer::rseq {

inline constexpr uint32_t kNoCpu = ~uint32_t{0};

#if defined(JANKBOX_HAS_RSEQ_AREA)

// Returns the offset of each thread's rseq area from the thread pointer. glibc keeps the area even when the
// kernel refused to register it; the CPU then reads as negative.
inline ptrdiff_t AreaOffset() { return __rseq_offset; }

inline uint32_t CurrentCpu(ptrdiff_t area_offset) {
  const char* area = static_cast<const char*>(__builtin_thread_pointer()) + area_offset;
  return reinterpret_cast<const volatile struct ::rseq*>(area)->cpu_id;
}

#else

inline ptrdiff_t AreaOffset() { return 0; }
inline uint32_t CurrentCpu(ptrdiff_t /*area_offset*/) { return kNoCpu; }

#endif

// A word, and the value that it must still have.
struct Expected {
  SharedWord& word;
  uint64_t value;
};

#if defined(JANKBOX_HAS_RSEQ_AREA) && defined(__x86_64__)

inline constexpr bool kCanCommit = true;

// As one step on `cpu`: if both words are as expected, copies `words` to `destination` and then stores
// `committed` to `commit`. On failure, a part of the copy may have been made.
template <size_t N>
[[gnu::always_inline]] inline bool CopyAndCommit(ptrdiff_t area_offset, uint32_t cpu, Expected guard,
                                                 const std::array<uint64_t, N>& words, void* destination,
                                                 Expected commit, uint64_t committed) {
  asm goto(
      // The descriptor: version, flags, start, length, abort handler.
      ".pushsection __rseq_cs, \"aw?\"\n"
      ".balign 32\n"
      "3: .long 0, 0\n"
      ".quad 1f, 2f - 1f, 4f\n"
      ".popsection\n"
      "leaq 3b(%%rip), %%rax\n"
      "movq %%rax, %%fs:%c[cs_field](%[area])\n"
      "1: cmpl %[cpu], %%fs:%c[cpu_field](%[area])\n"
      "jne %l[failed]\n"
      "cmpq %[guard_value], (%[guard])\n"
      "jne %l[failed]\n"
      "cmpq %[commit_value], (%[commit])\n"
      "jne %l[failed]\n"
      ".set .Lat, 0\n"
      ".rept %c[count]\n"
      "movq .Lat(%[from]), %%rax\n"
      "movq %%rax, .Lat(%[to])\n"
      ".set .Lat, .Lat + 8\n"
      ".endr\n"
      "movq %[committed], (%[commit])\n"
      "2:\n"
      // The kernel requires the signature just before the abort handler. The three bytes before the signature
      // make it a ud1 instruction.
      ".pushsection __rseq_failure, \"ax?\"\n"
      ".byte 0x0f, 0xb9, 0x3d\n"
      ".long %c[signature]\n"
      "4: jmp %l[failed]\n"
      ".popsection\n"
      :
      : [area] "r"(area_offset), [cpu] "r"(cpu), [guard] "r"(&guard.word), [guard_value] "r"(guard.value),
        [commit] "r"(&commit.word), [commit_value] "r"(commit.value), [committed] "r"(committed),
        [from] "r"(words.data()), [to] "r"(destination), [count] "i"(N), [signature] "i"(RSEQ_SIG),
        [cs_field] "i"(offsetof(struct ::rseq, rseq_cs)), [cpu_field] "i"(offsetof(struct ::rseq, cpu_id))
      : "rax", "memory", "cc"
      : failed);
  return true;
failed:
  return false;
}

#else

inline constexpr bool kCanCommit = false;

template <size_t N>
bool CopyAndCommit(ptrdiff_t, uint32_t, Expected, const std::array<uint64_t, N>&, void*, Expected, uint64_t) {
  return false;
}

#endif

}  // namespace jankbox::buffer::rseq
