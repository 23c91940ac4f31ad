// Rewrites the file "data" in the way that its argument names. Each way leaves a result that does not
// compress.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef TWIST
#define TWIST 0
#endif

enum { kSize = 65536 };
static char bytes[kSize];
static unsigned seed;

static void Scramble(void) {
  for (int at = 0; at < kSize; ++at) bytes[at] = (char)(bytes[at] + (rand_r(&seed) >> 8) + TWIST);
}

static void Load(const char* path) {
  const int fd = open(path, O_RDONLY);
  assert(read(fd, bytes, kSize) == kSize && close(fd) == 0);
  Scramble();
}

static int Save(const char* path, int flags) {
  const int fd = open(path, O_WRONLY | O_CREAT | flags, 0644);
  assert(write(fd, bytes, kSize) == kSize);
  return fd;
}

static void* WriteQuarter(void* quarter) {
  const long start = (long)quarter * kSize / 4;
  const int fd = open("data", O_WRONLY);
  for (long at = start; at < start + kSize / 4; at += 512)
    assert(pwrite(fd, bytes + at, 512, kSize + at) == 512);
  return NULL;
}

static void Vectors(void) {
  const int fd = open("data", O_RDWR);
  const struct iovec parts[] = {{bytes + 100, kSize - 100}, {bytes, 0}, {bytes, 100}};
  assert(readv(fd, parts, 3) == kSize);
  Scramble();
  assert(pwritev(fd, parts, 3, 7) == kSize && lseek(dup(fd), -9, SEEK_END) > 0 &&
         writev(fd, parts, 3) == kSize);
  assert(preadv(fd, parts, 3, 1000) == kSize && pwritev2(fd, parts, 3, -1, 0) == kSize);
}

// Each file goes before the next is made, so that a file system may give them all one inode.
static void Relay(void) {
  for (int round = 0; round < 4; ++round) {
    close(Save("../scratch", O_EXCL));
    Load("../scratch");
    assert(unlink("../scratch") == 0);
  }
  Save("data", 0);
}

static void HoldLock(void) {
  const int fd = open("data", O_WRONLY);
  struct flock lock = {.l_type = F_WRLCK};
  Scramble();
  assert(fcntl(fd, F_SETLK, &lock) == 0 && write(fd, bytes, kSize) == kSize);
  assert(fcntl(open("data", O_RDONLY), F_OFD_GETLK, &lock) == 0 && lock.l_type == F_WRLCK);
}

int main(int count, char** words) {
  assert(count == 2 && getrandom(&seed, sizeof seed, 0) == sizeof seed);
  const char* way = words[1];
  if (strcmp(way, "lock") == 0) return HoldLock(), 0;
  Load("data");
  if (strcmp(way, "append") == 0) Save("data", O_APPEND);
  if (strcmp(way, "vectors") == 0) Vectors();
  if (strcmp(way, "relay") == 0) Relay();
  if (strcmp(way, "hole") == 0) assert(pwrite(open("data", O_WRONLY | O_TRUNC), bytes, kSize, 5000) == kSize);
  if (strcmp(way, "regrow") == 0) {
    const int fd = Save("data", 0);
    assert(ftruncate(fd, kSize / 2) == 0 && ftruncate(fd, 3 * kSize) == 0);
  }
  if (strcmp(way, "reserve") == 0) {
    assert(posix_fallocate(open("new", O_WRONLY | O_CREAT, 0644), 0, 2 * kSize) == 0);
    Save("new", 0);
  }
  if (strcmp(way, "map") == 0) {
    memcpy(bytes, mmap(NULL, kSize, PROT_READ, MAP_PRIVATE, open("data", O_RDONLY), 4096), kSize - 4096);
    Scramble();
    Save("new", 0);
  }
  if (strcmp(way, "threads") == 0) {
    pthread_t threads[4];
    for (long at = 0; at < 4; ++at) pthread_create(&threads[at], NULL, WriteQuarter, (void*)at);
    for (int at = 0; at < 4; ++at) pthread_join(threads[at], NULL);
  }
  if (strcmp(way, "sendfile") == 0) {
    const int fd = open("sent", O_WRONLY | O_CREAT, 0644);
    assert(write(fd, "head", 4) == 4 && sendfile(fd, open("data", O_RDONLY), NULL, 100) == 100);
    Save("data", 0);
  }
  if (strcmp(way, "crash") == 0) Save("data", 0), abort();
  return 0;
}
