/* An app with planted bugs, none of which shows on a device. Each line of input is one frame, and is answered
 * with a sum of all that the app has read. With an argument, it gives the SDK checkpoints. */
#include <fcntl.h>
#include <jankbox.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static uint64_t sum;
static int thumbnails;

static void Absorb(const char* bytes, size_t size) {
  for (size_t i = 0; i < size; ++i) sum = sum * 31 + (unsigned char)bytes[i];
}

static void SetTitle(const char* text) {
  const size_t length = strlen(text) < 16 ? strlen(text) : 16;
  char* title = malloc(16);
  memcpy(title, text, length);
  title[length] = '\0'; /* planted: overflow */
  Absorb(title, length);
  free(title);
}

static void* MakeThumbnail(void* unused) {
  ++thumbnails; /* planted: race */
  return unused;
}

static void MakeThumbnails(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, MakeThumbnail, NULL);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
}

static void Zoom(int factor) {
  const int width = factor * 4096; /* planted: undefined */
  sum += width != 1;
}

static void Load(const char* path) {
  char bytes[8192];
  const int file = open(path, O_RDONLY);
  const ssize_t size = read(file, bytes, sizeof bytes);
  if (size > 0) Absorb(bytes, (size_t)size);
  close(file);
}

static void Store(const char* path) {
  const int file = open(path, O_WRONLY | O_CREAT, 0600);
  if (write(file, &sum, sizeof sum) > 0) fsync(file);
  close(file);
}

static int Save(jankbox_snapshot* snapshot, void* state) {
  jankbox_snapshot_write(snapshot, state, sizeof sum);
  return 0;
}

static int Restore(const void* saved, size_t size, void* state) {
  if (size != sizeof sum) return 1;
  memcpy(state, saved, size);
  return 0;
}

static void Obey(const char* word, const char* rest) {
  if (strcmp(word, "title") == 0) SetTitle(rest);
  if (strcmp(word, "thumbnails") == 0) MakeThumbnails();
  if (strcmp(word, "zoom") == 0) Zoom(atoi(rest));
  if (strcmp(word, "load") == 0) Load(rest);
  if (strcmp(word, "store") == 0) Store(rest);
  if (strcmp(word, "pause") == 0) usleep((useconds_t)atoi(rest) * 1000);
}

int main(int argc, char** argv) {
  char line[512];
  (void)argv;
  jankbox_open("viewer", "1.0");
  if (argc > 1) jankbox_checkpoints(Save, Restore, &sum);
  for (jankbox_safe_point(); fgets(line, sizeof line, stdin) != NULL; jankbox_safe_point()) {
    line[strcspn(line, "\n")] = '\0';
    char* rest = line + strcspn(line, " ");
    if (*rest != '\0') *rest++ = '\0';
    /* Only the frames that are meant to be late can be, however busy the machine is. */
    const int is_timed = strcmp(line, "pause") == 0 || strcmp(line, "store") == 0;
    const uint64_t frame = jankbox_frame_begin(0, is_timed ? 1000000 : 600000000000);
    jankbox_begin(jankbox_name(line));
    Obey(line, rest);
    jankbox_end();
    printf("%016llx\n", (unsigned long long)sum);
    fflush(stdout);
    jankbox_frame_end(frame);
  }
  jankbox_close();
  return 0;
}
