/* A build that links this crashes before main unless a filter refuses calls that no replay needs. It makes
 * them without libc, so the shim cannot answer. Where the kernel does serve them, they change nothing. */
#include <errno.h>
#include <sys/syscall.h>

static long call_directly(long number, long first) {
#ifdef __x86_64__
  __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(0L), "d"(0L) : "rcx", "r11", "memory");
  return number;
#else
  register long x8 __asm__("x8") = number, x0 __asm__("x0") = first;
  register long x1 __asm__("x1") = 0, x2 __asm__("x2") = 0;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
#endif
}

__attribute__((constructor)) static void require_filter(void) {
  if (call_directly(SYS_socket, 0) != -ENOSYS || call_directly(SYS_unshare, 0) != -ENOSYS ||
      call_directly(SYS_memfd_create, (long)"probe") != -ENOSYS)
    __builtin_trap();
}
