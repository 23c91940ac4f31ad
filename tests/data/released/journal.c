/* The program of the saved replay log and patch. They replay only on a build of these same calls, so leave it
 * as it is.
 *
 * It appends to the file that it is given: a line of its input, the time, and much text that depends on a
 * random number. A log of that is far smaller than the text. It prints a sum of all that the file then holds.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t state;

static void* Seed(void* unused) {
  pthread_mutex_lock(&lock);
  if (getrandom(&state, sizeof state, 0) != sizeof state) _exit(1);
  pthread_mutex_unlock(&lock);
  return unused;
}

int main(int argc, char** argv) {
  char text[8192], line[64];
  if (argc != 2 || fgets(line, sizeof line, stdin) == NULL || open("absent", O_RDONLY) >= 0) return 1;
  pthread_t thread;
  pthread_create(&thread, NULL, Seed, NULL);
  pthread_join(thread, NULL);

  size_t size = (size_t)snprintf(text, sizeof text, "%lld %s", (long long)time(NULL), line);
  while (size < sizeof text) {
    state = state * 6364136223846793005u + 1442695040888963407u;
    text[size++] = (char)('0' + (state >> 58));
  }
  const int file = open(argv[1], O_RDWR);
  if (lseek(file, 0, SEEK_END) < 0 || write(file, text, size) != (ssize_t)size || fsync(file) != 0) return 1;

  uint64_t sum = 0;
  lseek(file, 0, SEEK_SET);
  for (ssize_t got; (got = read(file, text, sizeof text)) > 0;) {
    for (ssize_t i = 0; i < got; ++i) sum = sum * 31 + (unsigned char)text[i];
  }
  printf("%016llx\n", (unsigned long long)sum);
  return 3;
}
