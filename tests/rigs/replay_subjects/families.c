/* Uses one family of libc's calls, named by its argument, and prints all that it learns. */
#define _GNU_SOURCE
#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* Programs still call those. */
#include <arpa/inet.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <grp.h>
#include <ifaddrs.h>
#include <locale.h>
#include <netdb.h>
#include <poll.h>
#include <pwd.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timeb.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#define MUST(condition) ((condition) ? (void)0 : (perror(#condition), exit(90)))

static void files(void) {
  char head[8] = "", tail[8] = "", name[] = "scratchXXXXXX";
  struct iovec parts[] = {{head, 3}, {tail, 4}};
  struct stat status;
  int folder = open("tree", O_RDONLY | O_DIRECTORY | O_NOFOLLOW), fd = openat(folder, "../words", O_RDONLY);
  MUST(fstat(fd, &status) == 0 && readv(fd, parts, 2) == 7);
  printf("%s %s %ld %lo %ld %d\n", head, tail, status.st_size, (long)status.st_mode, status.st_mtim.tv_nsec,
         (fcntl(folder, F_GETFL) & O_DIRECTORY) != 0);
  char* mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
  printf("%.20s %d\n", mapped, mkstemp(name));
  dprintf(dup(1), "%s\n", name);
  MUST(fflush(stdout) == 0 && sendfile(1, fd, NULL, 100) == 100);
  perror(open("absent", O_RDONLY) < 0 ? "absent" : "present");
}

static void streams(void) {
  char word[64];
  wchar_t wide[64];
  MUST(setlocale(LC_ALL, "C.UTF-8") && freopen("words", "r", stdin) && scanf("%63s", word) == 1);
  FILE *scratch = tmpfile(), *again = fdopen(open("words", O_RDONLY), "r");
  fprintf(scratch, "%s é\n", word);
  rewind(scratch);
  fputs(fgets(word, sizeof word, scratch), stdout);
  printf("%ld %d\n", ftell(stdin), fileno(again));
  putchar_unlocked(getc_unlocked(stdin));
  MUST(fgetws(wide, 64, again));
  fwprintf(fopen("/dev/stderr", "a"), L"é %ls", wide);
}

static int visit(const char* path, const struct stat* status, int kind, struct FTW* at) {
  return printf("%s %ld %d %d %d\n", path, status->st_size, kind, at->level, access(path, W_OK)) < 0;
}

static void folders(void) {
  struct dirent** names;
  glob_t found;
  char* roots[] = {"tree", NULL};
  for (int n = scandir("tree", &names, NULL, alphasort); n-- > 0;) puts(names[n]->d_name);
  MUST(glob("tree/*/*", 0, NULL, &found) == 0 && nftw("tree", visit, 4, FTW_PHYS) == 0);
  puts(realpath(found.gl_pathv[0], NULL));
  FTS* tree = fts_open(roots, FTS_PHYSICAL, NULL);
  for (FTSENT* entry; (entry = fts_read(tree));) {
    if (entry->fts_info != FTS_D)
      entry->fts_parent->fts_number += entry->fts_number + entry->fts_statp->st_size;
    printf("%s %s %ld\n", entry->fts_path, entry->fts_name, entry->fts_number);
  }
  MUST(fts_close(tree) == 0);
}

static void sockets(void) {
  struct addrinfo hints = {.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM}, *host;
  struct sockaddr_in address;
  socklen_t size = sizeof address;
  char text[32] = "";
  int fd = socket(AF_INET, SOCK_DGRAM, 0), epoll = epoll_create1(0), waiting = 0;
  MUST(getaddrinfo("localhost", "0", &hints, &host) == 0 && bind(fd, host->ai_addr, host->ai_addrlen) == 0);
  freeaddrinfo(host);
  MUST(getsockname(fd, (void*)&address, &size) == 0 && sendto(fd, "ping", 4, 0, (void*)&address, size) == 4);
  struct epoll_event wanted = {EPOLLIN, {.ptr = text}}, ready[2];
  MUST(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &wanted) == 0 && epoll_wait(epoll, ready, 2, -1) == 1);
  struct pollfd watched[] = {{fd, POLLIN, 0}, {eventfd(0, 0), POLLIN, 0}};
  MUST(poll(watched, 2, -1) == 1 && ioctl(fd, FIONREAD, &waiting) == 0);
  struct iovec part = {ready[0].data.ptr, 31};
  struct msghdr message = {.msg_name = &address, .msg_namelen = size, .msg_iov = &part, .msg_iovlen = 1};
  MUST(recvmsg(fd, &message, 0) == 4);
  printf("%s %d %d %d %d\n", text, ntohs(address.sin_port), watched[0].revents, watched[1].revents, waiting);
  struct ifaddrs* interfaces;
  MUST(getifaddrs(&interfaces) == 0);
  for (struct ifaddrs* at = interfaces; at; at = at->ifa_next) puts(at->ifa_name);
  freeifaddrs(interfaces);
  puts(inet_ntoa(*(struct in_addr*)gethostbyname("localhost")->h_addr));
}

static void machine(void) {
  unsigned long random;
  struct timespec now;
  struct rusage usage;
  MUST(getrandom(&random, sizeof random, 0) > 0 && clock_gettime(CLOCK_REALTIME, &now) == 0);
  MUST(getrusage(RUSAGE_SELF, &usage) == 0 && usleep(1000) == 0);
  /* One call to a statement, since architectures evaluate arguments in different orders. */
  printf("%lu %u %ld %ld\n", random, arc4random(), now.tv_nsec, usage.ru_minflt);
  printf("%d\n", getpid());
  printf("%ld\n", syscall(SYS_gettid));
  printf("%ld\n", syscall(SYS_getppid));
  puts(getpwuid(getuid())->pw_dir);
  puts(getgrgid(getgid())->gr_name);
  puts(localtime(&now.tv_sec)->tm_zone);
  puts(ctime(&now.tv_sec));
  struct timeb old_clock;
  MUST(ftime(&old_clock) == 0);
  printf("%d\n", old_clock.millitm);
}

static volatile sig_atomic_t ticks;
static sigjmp_buf escape;
static void tick(int number) { ticks += number == SIGALRM; }
static void leave(int number) { siglongjmp(escape, number); }

static void signals(void) {
  struct itimerval often = {{0, 500}, {0, 500}}, never = {{0, 0}, {0, 0}}, once = {{0, 0}, {0, 2000}};
  long calls = 0;
  int ends[2];
  signal(SIGALRM, tick);
  setitimer(ITIMER_REAL, &often, NULL);
  while (ticks < 20) calls += getppid() != 0;
  setitimer(ITIMER_REAL, &never, NULL);
  printf("%ld calls\n", calls);
  /* A signal that arrives between calls must still end the wait that follows. */
  ticks = 0;
  setitimer(ITIMER_REAL, &once, NULL);
  for (volatile long work = 0; work < 5000000; ++work) continue;
  while (ticks == 0) pause();
  MUST(signal(SIGALRM, leave) == tick && pipe(ends) == 0);
  if (sigsetjmp(escape, 1) == 0) {
    setitimer(ITIMER_REAL, &once, NULL);
    MUST(read(ends[0], &calls, 1) > 1);
  }
  puts("left a read that would never end");
  ticks = 0;
  MUST(sigset(SIGALRM, SIG_HOLD) != SIG_ERR && raise(SIGALRM) == 0 && ticks == 0);
  MUST(sigset(SIGALRM, tick) == SIG_HOLD && ticks == 1 && sigset(SIGALRM, SIG_IGN) == tick);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } families[] = {{"files", files},     {"streams", streams}, {"folders", folders},
                  {"sockets", sockets}, {"machine", machine}, {"signals", signals}};
  for (size_t at = 0; at < sizeof families / sizeof *families; ++at) {
    if (argc > 1 && strcmp(argv[1], families[at].name) == 0) return families[at].run(), 0;
  }
  return 2;
}
