// Takes one step for each line of its input, reads the clock before each, and then prints a line.
// With -DON_SERVER it is the server's build, which some steps tell apart, to force an order or plant a fault.
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

#include "replay/shim/kernel.h"

#ifndef ON_SERVER
#define ON_SERVER 0
#endif
#ifndef REPEATS
#define REPEATS 1
#endif

namespace {

using jankbox::shim::Syscall;

char values[256];

// To the shim this is computation, since it goes past libc.
void WaitForFile(const char* path) {
  const timespec pause{0, 2'000'000};
  while (Syscall(SYS_faccessat, AT_FDCWD, path, F_OK) != 0) Syscall(SYS_nanosleep, &pause, nullptr);
}

// Counts the iterations for a picture of the Mandelbrot set, four points at a time.
long Work(long rows) {
  using Four = float __attribute__((vector_size(16)));
  using Counts = int __attribute__((vector_size(16)));
  long total = 0;
  for (long point = 0; point < rows * 256; ++point) {
    const Four real = Four{0, 1, 2, 3} / 400 + static_cast<float>(point % 256) / 100 - 2;
    const Four imaginary = Four{} + static_cast<float>(point / 256) / static_cast<float>(rows);
    Four x{}, y{};
    Counts inside{};
    for (int round = 0; round < 200; ++round) {
      const Counts is_near = x * x + y * y < 4;
      const Four next = x * x - y * y + real;
      y = is_near ? 2 * x * y + imaginary : y;
      x = is_near ? next : x;
      inside -= is_near;
    }
    total += inside[0] + inside[1] + inside[2] + inside[3];
  }
  return total;
}

void DrawValues() {
  unsigned long random = 0;
  timeval now{};
  getrandom(&random, sizeof random, 0);
  gettimeofday(&now, nullptr);
  const long seconds = time(nullptr);
  const long used = clock();
  const unsigned die = arc4random_uniform(6);
  std::snprintf(values, sizeof values, "%lu %ld.%06ld %ld %ld %u\n", random, now.tv_sec, now.tv_usec, seconds,
                used, die);
  std::fputs(values, stdout);
}

void* Count(void* name) {
  for (int number = 0; number < 20; ++number) std::printf("%s %d\n", static_cast<const char*>(name), number);
  return nullptr;
}

void Misbehave(const char* step, long number) {
  if (std::strcmp(step, "overflow") == 0) {
    auto* block = static_cast<volatile char*>(std::malloc(10));
    block[number] = 1;
    std::free(const_cast<char*>(block));
  } else if (std::strcmp(step, "leak") == 0) {
    for (long block = 0; block < number; ++block) static_cast<volatile char*>(std::malloc(10))[0] = 1;
  } else if (std::strcmp(step, "wrap") == 0) {
    volatile int large = INT_MAX;
    large = large + static_cast<int>(number);
  } else if (std::strcmp(step, "lie") == 0) {
    std::puts(ON_SERVER ? "this is false" : "this is true");
  } else if (std::strcmp(step, "babble") == 0 && ON_SERVER) {
    std::puts("babble\nand more");
    std::exit(0);
  } else if (std::strcmp(step, "stray") == 0 && ON_SERVER) {
    for (char stolen[16]; read(STDIN_FILENO, stolen, sizeof stolen) > 0;) continue;
    std::puts("stray");
    std::exit(0);
  } else if (std::strcmp(step, "crash") == 0) {
    std::abort();
  }
}

void Take(const char* step, long number) {
  const auto is = [&](const char* name) { return std::strcmp(step, name) == 0; };
  if (is("gate") && !ON_SERVER) WaitForFile("gate");
  if (is("stall") && ON_SERVER) WaitForFile("never");
  if (is("values")) DrawValues();
  if (is("complain")) std::fputs("a complaint\n", stderr);
  if (is("terminal")) std::printf("%d\n", isatty(STDOUT_FILENO));
  if (is("exit")) std::exit(static_cast<int>(number));
  for (long line = 0; is("flood") && line < number; ++line) std::printf("line %ld\n", line);
  if (is("work")) {
    volatile long result = 0;
    for (int repeat = 0; repeat < REPEATS; ++repeat) result = Work(number + result * 0);
    std::printf("%ld\n", result);
  } else if (is("effect")) {
    FILE* file = std::fopen("effects", "a");
    std::fprintf(file, "once\n%s", values);
    std::fclose(file);
  } else if (is("poll")) {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    poll(&input, 1, -1);
  } else if (is("redirect")) {
    dup2(open("redirected", O_WRONLY | O_CREAT, 0600), STDOUT_FILENO);
    Take("gate", 0);
    std::fputs("past the gate\n", stderr);
  } else if (is("fork")) {
    if (fork() == 0) _exit(write(STDOUT_FILENO, "child\n", 6) < 0);
    wait(nullptr);
  } else if (is("exec")) {
    execl("/bin/echo", "echo", "another program", nullptr);
  } else if (is("threads")) {
    pthread_t other;
    pthread_create(&other, nullptr, Count, const_cast<char*>("other"));
    Count(const_cast<char*>("main"));
    pthread_join(other, nullptr);
  }
  Misbehave(step, number);
}

}  // namespace

int main() {
  // So small that each step's line takes a read of its own.
  static char buffer[16];
  std::setvbuf(stdin, buffer, _IOFBF, sizeof buffer);
  long last = 0;
  for (char line[64], step[64]; std::fgets(line, sizeof line, stdin) != nullptr;) {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    if (now.tv_sec * 1'000'000'000 + now.tv_nsec < last) std::puts("the clock ran back");
    last = now.tv_sec * 1'000'000'000 + now.tv_nsec;
    long number = 0;
    std::sscanf(line, "%63s %ld", step, &number);
    Take(step, number);
    std::puts(step);
    std::fflush(stdout);
  }
}
