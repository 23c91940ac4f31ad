/* Four threads whose output depends on their order. The argument says how they share their data. */
#define _GNU_SOURCE
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 100 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t freed = PTHREAD_COND_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static pthread_barrier_t barrier;
static sem_t semaphore;
static int busy, ends[2];
static unsigned long history;
static __thread long me;

static void dawdle(void) {
  unsigned char delay = 0;
  if (getrandom(&delay, 1, 0) == 1 && delay < 64) usleep(delay);
}

static void note(void) { history = history * 31 + me; } /* planted: race */
static void greet(void) { printf("thread %ld was first\n", me); }

static void with_condition(void) {
  pthread_mutex_lock(&mutex);
  while (busy) pthread_cond_wait(&freed, &mutex);
  busy = 1;
  pthread_mutex_unlock(&mutex);
  dawdle();
  note();
  while (pthread_mutex_trylock(&mutex) != 0) usleep(10);
  busy = 0;
  pthread_cond_broadcast(&freed);
  pthread_mutex_unlock(&mutex);
}

static void with_rwlock(void) {
  pthread_rwlock_wrlock(&rwlock);
  note();
  pthread_rwlock_unlock(&rwlock);
  dawdle();
  pthread_rwlock_rdlock(&rwlock);
  printf("%ld sees %lu\n", me, history);
  pthread_rwlock_unlock(&rwlock);
}

static void with_semaphore(void) {
  sem_wait(&semaphore);
  note();
  sem_post(&semaphore);
  dawdle();
}

static void with_pipe(void) {
  char token;
  if (read(ends[0], &token, 1) != 1) abort();
  note();
  if (write(ends[1], &token, 1) != 1) abort();
  dawdle();
}

static void with_nothing(void) {
  dawdle();
  note();
}

static void with_rand(void) {
  dawdle();
  printf("%ld drew %d and %ld\n", me, rand(), random());
}

/* One of them ends the process while the others go on printing. */
static void with_exit(void) {
  while (me != 0) {
    printf("%ld\n", me);
    usleep(300);
  }
  usleep(20000);
  exit(0);
}

static void with_crash(void) {
  dawdle();
  dprintf(1, "%ld\n", me);
  if (me == 2 && ++busy == ROUNDS / 2) *(volatile int*)8 = 0;
}

static void (*step)(void);

static void* work(void* number) {
  me = (long)number;
  if (pthread_barrier_wait(&barrier) == PTHREAD_BARRIER_SERIAL_THREAD) printf("thread %ld was last\n", me);
  pthread_once(&once, greet);
  for (int round = 0; round < ROUNDS; ++round) step();
  return NULL;
}

int main(int argc, char** argv) {
  static const char* const names[] = {"condition", "rwlock", "semaphore", "pipe",
                                      "nothing",   "crash",  "rand",      "exit"};
  void (*const steps[])(void) = {with_condition, with_rwlock, with_semaphore, with_pipe,
                                 with_nothing,   with_crash,  with_rand,      with_exit};
  for (size_t at = 0; at < sizeof names / sizeof *names; ++at) {
    if (argc > 1 && strcmp(argv[1], names[at]) == 0) step = steps[at];
  }
  if (!step || pipe(ends) != 0 || write(ends[1], "", 1) != 1) return 2;
  pthread_t threads[THREADS];
  pthread_barrier_init(&barrier, NULL, THREADS);
  sem_init(&semaphore, 0, 1);
  for (long at = 0; at < THREADS; ++at) pthread_create(&threads[at], NULL, work, (void*)at);
  for (int at = 0; at < THREADS; ++at) pthread_join(threads[at], NULL);
  printf("%lu\n", history);
  pthread_exit(NULL);
}
