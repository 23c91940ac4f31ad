// Threads that share a FILE use it in the logged order. Also the few functions that print through a FILE of
// libc's own making.
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "replay/shim/call/table.h"
#include "replay/shim/system/locks.h"

namespace jankbox::shim {

// `file` is the argument, from a to f, that holds the FILE, or else a standard one.
#define JB_ORDERED(name, file)                                           \
  JB_WRAP(long, name, kPlain, JB_WORDS) {                                \
    const OrderedFile ordered(reinterpret_cast<FILE*>(file), JB_CALLER); \
    return CallReal(hook_##name, {a, b, c, d, e, f});                    \
  }                                                                      \
  static_assert(true)

JB_ORDERED(fwrite, d);
JB_ORDERED(fputs, b);
JB_ORDERED(fputc, b);
JB_ORDERED(putc, b);
JB_ORDERED(puts, stdout);
JB_ORDERED(putchar, stdout);
JB_ORDERED(fflush, a);
JB_ORDERED(vprintf, stdout);
JB_ORDERED(vfprintf, a);
JB_ORDERED(__vprintf_chk, stdout);
JB_ORDERED(__vfprintf_chk, a);
JB_ORDERED(fread, d);
JB_ORDERED(__fread_chk, e);
JB_ORDERED(fgets, c);
JB_ORDERED(__fgets_chk, d);
JB_ORDERED(fgetc, a);
JB_ORDERED(getc, a);
JB_ORDERED(getchar, stdin);
JB_ORDERED(getline, c);
JB_ORDERED(getdelim, d);
JB_ORDERED(__getdelim, d);

// A function that ends in "format, ...", in terms of the expression `print` on `format` and `rest`.
#define JB_PRINTF(name, print, ...)                                                \
  JB_WRAP(int, name, kPlain, __VA_ARGS__ __VA_OPT__(, ) const char* format, ...) { \
    va_list rest;                                                                  \
    va_start(rest, format);                                                        \
    const int result = print;                                                      \
    va_end(rest);                                                                  \
    return result;                                                                 \
  }                                                                                \
  static_assert(true)

int CheckedVfprintf(FILE* file, int flag, const char* format, va_list rest) __asm__("__vfprintf_chk");
int PlainVfprintf(FILE* file, const char* format, va_list rest) __asm__("vfprintf");

JB_PRINTF(printf, PlainVfprintf(stdout, format, rest));
JB_PRINTF(fprintf, PlainVfprintf(file, format, rest), FILE* file);
JB_PRINTF(__printf_chk, CheckedVfprintf(stdout, flag, format, rest), int flag);
JB_PRINTF(__fprintf_chk, CheckedVfprintf(file, flag, format, rest), FILE* file, int flag);

JB_WRAP(int, vdprintf, kPlain, int fd, const char* format, va_list rest) {
  char* text = nullptr;
  int size = vasprintf(&text, format, rest);
  if (size < 0) return -1;
  for (int done = 0; done < size;) {
    const ssize_t written = write(fd, text + done, size - done);
    if (written < 0) size = -1;
    done += static_cast<int>(written);
  }
  std::free(text);
  return size;
}

JB_WRAP(int, __vdprintf_chk, kPlain, int fd, int /*flag*/, const char* format, va_list rest) {
  return jb_vdprintf(fd, format, rest);
}
JB_PRINTF(dprintf, jb_vdprintf(fd, format, rest), int fd);
JB_PRINTF(__dprintf_chk, jb_vdprintf(fd, format, rest), int fd, int /*flag*/);

JB_WRAP(void, perror, kPlain, const char* prefix) {
  const bool has_prefix = prefix != nullptr && *prefix != '\0';
  if (stderr->_mode > 0) return JB_REAL(perror)(prefix);
  const int orientation = stderr->_mode;  // perror must not change it.
  jb_fprintf(stderr, "%s%s%m\n", has_prefix ? prefix : "", has_prefix ? ": " : "");
  stderr->_mode = orientation;
}

}  // namespace jankbox::shim
