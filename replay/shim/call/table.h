// Most of libc's calls are described by a row in a table, which one routine records and replays.
//
// A row gives the function's name, its traits, its result and each argument. All take six machine words: on
// x86-64 and arm64 those arrive in registers whatever the function's real type, even a variadic one.
#pragma once

#include <cstdint>

#include "replay/shim/call/call.h"

namespace jankbox::shim {

enum class Returns : uint8_t {
  kInt,  // Negative on failure.
  kLong,
  kCode,  // Zero on success.
  kNothing,
  kText,     // Null, the TextResult argument, or else libc's own memory.
  kNewText,  // The same, but allocated for the caller.
};

struct Argument {
  enum Kind : uint8_t {
    kIgnored,
    kInt,
    kLong,
    kText,
    kOpenFlags,
    kSignal,
    kTime,
    kAddress,
    kData,
    kDataVector,
    kTemplate,
    kOut,
    kOutIfFailed,
    kOutArray,
    kOutResult,
    kOutVector,
    kOutText,
    kOutSized,
    kOutStat,
    kPollFds,
    kFdSet,
    kTextResult,
  };

  Kind kind = kIgnored;
  uint8_t count = 0;  // The position of the argument that counts the elements, or that limits them.
  uint16_t size = 1;  // Of one element.
};

inline constexpr int kWordCount = 6;

struct Row {
  Returns returns;
  Argument arguments[kWordCount];
};

// The notation in which rows are written. Any pointer may be null.
namespace words {

using enum Returns;

// Inputs, which replay compares with the log.
inline constexpr Argument Ignored{Argument::kIgnored};
inline constexpr Argument Int{Argument::kInt};
inline constexpr Argument Long{Argument::kLong};
inline constexpr Argument Text{Argument::kText};
inline constexpr Argument OpenFlags{Argument::kOpenFlags};  // Their bits differ among architectures.
inline constexpr Argument Signal{Argument::kSignal};        // A signal that the call sends.
inline constexpr Argument Time{Argument::kTime};            // A timespec or a timeval.
inline constexpr Argument Address{Argument::kAddress};      // A sockaddr, whose length follows.
constexpr Argument Data(uint8_t size_at) { return {Argument::kData, size_at}; }
inline constexpr Argument DataVector{Argument::kDataVector};  // Of iovecs, whose count follows.

// Outputs, which replay fills in when the call succeeded. A type here has one layout on both architectures.
template <class T>
inline constexpr Argument Out{Argument::kOut, 0, sizeof(T)};
template <class T>
inline constexpr Argument OutIfFailed{Argument::kOutIfFailed, 0, sizeof(T)};
constexpr Argument OutArray(uint8_t count_at, uint16_t size = 1) {
  return {Argument::kOutArray, count_at, size};
}
// As many elements as the result says.
constexpr Argument OutResult(uint8_t limit_at, uint16_t size = 1) {
  return {Argument::kOutResult, limit_at, size};
}
constexpr Argument OutText(uint8_t limit_at) { return {Argument::kOutText, limit_at}; }
inline constexpr Argument OutVector{Argument::kOutVector};
inline constexpr Argument OutSized{Argument::kOutSized};  // A pointer to its socklen_t follows.
inline constexpr Argument OutStat{Argument::kOutStat};
inline constexpr Argument TextResult{Argument::kTextResult};

// Arguments that are both inputs and outputs.
inline constexpr Argument Template{Argument::kTemplate};  // A text that the call rewrites.
inline constexpr Argument PollFds{Argument::kPollFds};    // Their count follows.
inline constexpr Argument FdSet{Argument::kFdSet};        // The first argument counts its bits.

}  // namespace words

using Words = long[kWordCount];

long CallReal(Hook& hook, const Words& words);
long Interpose(Hook& hook, const Row& row, const Words& words, const void* caller);
// Records or replays a system call that has no function in libc. The call must be the program's own.
long InterposeSystemCall(Hook& hook, const Row& row, long number, const Words& words);
// For a call that no replay can repeat: abandons the log, or ends the replay.
void Refuse(Hook& hook, const void* caller, std::string_view what);

}  // namespace jankbox::shim

#define JB_WORDS long a, long b, long c, long d, long e, long f

#define JB_ROW(name, traits, returns, ...)                              \
  JB_WRAP(long, name, traits, JB_WORDS) {                               \
    using namespace words;                                              \
    static constexpr Row kRow{returns, {__VA_ARGS__}};                  \
    return Interpose(hook_##name, kRow, {a, b, c, d, e, f}, JB_CALLER); \
  }                                                                     \
  static_assert(true)

// Like JB_ROW, and also defines NAME64, which on these machines is the same function.
#define JB_ROW64(name, ...)  \
  JB_ROW(name, __VA_ARGS__); \
  JB_ALIAS(name##64, name)

#define JB_REFUSE(name)                               \
  JB_WRAP(long, name, kPlain, JB_WORDS) {             \
    Refuse(hook_##name, JB_CALLER, #name);            \
    return CallReal(hook_##name, {a, b, c, d, e, f}); \
  }                                                   \
  static_assert(true)
