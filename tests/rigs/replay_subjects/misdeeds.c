/* Does one thing, named by its argument, that a replay must repeat or refuse. CHANGED makes a different
 * build. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#ifndef CHANGED
#define CHANGED 0
#endif

static volatile sig_atomic_t rang;
static void ring(int number) { rang = number; }

/* A system call that does not go through libc. */
static void write_directly(const char* text) {
#ifdef __x86_64__
  long number = SYS_write;
  __asm__ volatile("syscall" : "+a"(number) : "D"(1L), "S"(text), "d"(strlen(text)) : "rcx", "r11", "memory");
#else
  register long number __asm__("x8") = SYS_write, fd __asm__("x0") = 1, size __asm__("x2") = strlen(text);
  register const char* bytes __asm__("x1") = text;
  __asm__ volatile("svc 0" : "+r"(fd) : "r"(number), "r"(bytes), "r"(size) : "memory");
#endif
}

int main(int argc, char** argv) {
#define IS(name) (strcmp(argv[1], name) == 0)
  char line[64] = "";
  if (argc < 2 || !fgets(line, sizeof line, stdin)) return 2;
  printf("read %s", line);
  fflush(stdout);

  if (IS("open")) return open(CHANGED ? "that" : "this", O_RDONLY) >= 0;
  if (IS("print")) puts(CHANGED ? "that" : "this");
  if (IS("status")) return CHANGED ? 0 : 1;
  if (IS("segfault") && !CHANGED) *(volatile int*)8 = 0;
  if (IS("abort")) abort();
  if (IS("killed")) raise(SIGKILL);
  if (IS("hang") && CHANGED)
    for (;;) rang = 0;
  if (IS("create")) return close(creat(argv[2], 0600));
  if (IS("system")) return system(argv[2]);
  if (IS("sneak") && CHANGED) return system(argv[2]);
  if (IS("fork") && fork() == 0) _exit(0);
  if (IS("map")) mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, memfd_create("shared", 0), 0);
  if (IS("ioctl")) return ioctl(open("/dev/urandom", O_RDONLY), _IOR('R', 0, int), line);
  if (IS("timer"))
    return timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_THREAD}, &(timer_t){0});
  if (IS("direct")) write_directly("unlogged\n");
  if (IS("exec")) execl("/bin/true", "true", (char*)NULL);
  if (IS("spin")) {
    signal(SIGALRM, ring);
    ualarm(50000, 0);
    while (!rang) continue;
  }
  if (IS("overread")) return write(open("/dev/null", O_WRONLY), calloc(1, 64), 65 + strlen(line)) < 0;
  if (IS("overflow")) {
    char* copy = malloc(8);
    for (size_t at = 0; line[at] != '\n'; ++at) copy[at] = line[at]; /* planted: overflow */
    printf("%c\n", copy[0]);
    free(copy);
  }
  return 0;
}
