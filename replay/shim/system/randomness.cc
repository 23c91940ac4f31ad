// Sources of randomness.
#include <sys/random.h>

#include <cerrno>
#include <cstdlib>

#include "replay/shim/call/table.h"
#include "replay/shim/start.h"

extern "C" [[gnu::weak]] int RAND_set_rand_method(const void* method);

namespace jankbox::shim {
namespace {

// OpenSSL's RAND_METHOD, in which 1 means success.
struct OpenSslGenerator {
  int (*seed)(const void*, int);
  int (*bytes)(unsigned char*, int);
  void (*cleanup)();
  int (*add)(const void*, int, double);
  int (*pseudorandom_bytes)(unsigned char*, int);
  int (*status)();
};

int FillFromKernel(unsigned char* bytes, int size) {
  for (ssize_t done = 0; done < size;) {
    const ssize_t count = getrandom(bytes + done, size - done, 0);
    if (count < 0 && errno != EINTR) return 0;
    if (count > 0) done += count;
  }
  return 1;
}

constexpr OpenSslGenerator kKernelGenerator{
    [](const void*, int) { return 1; },         FillFromKernel, nullptr,
    [](const void*, int, double) { return 1; }, FillFromKernel, [] { return 1; }};

}  // namespace

// OpenSSL mixes the address of a heap block into its generator, and that address need not repeat in replay.
// So if OpenSSL is loaded, it is made to take its random bytes straight from the kernel.
void RedirectOpenSslRandomness() {
  const Bypass bypass;
  if (RAND_set_rand_method != nullptr) RAND_set_rand_method(&kKernelGenerator);
}

JB_ROW(getrandom, kPlain, kLong, OutResult(1), Long, Int);
JB_ROW(getentropy, kPlain, kInt, OutArray(1), Long);
JB_ROW(arc4random, kPlain, kInt);
JB_ROW(arc4random_uniform, kPlain, kInt, Int);
JB_ROW(arc4random_buf, kPlain, kNothing, OutArray(1), Long);

// Parallel threads share these generators under a lock inside libc, whose order the log would lack.
static long SharedRandom(Hook& hook, Returns returns, const void* caller) {
  return process.threaded && !process.serial ? Interpose(hook, {returns}, {}, caller) : CallReal(hook, {});
}
JB_WRAP(long, rand, kPlain) { return SharedRandom(hook_rand, Returns::kInt, JB_CALLER); }
JB_WRAP(long, random, kPlain) { return SharedRandom(hook_random, Returns::kLong, JB_CALLER); }

// This is std::random_device, which would otherwise use a processor instruction that cannot be logged.
JB_WRAP(uint32_t, _ZNSt13random_device9_M_getvalEv, kPlain) { return arc4random(); }

}  // namespace jankbox::shim
