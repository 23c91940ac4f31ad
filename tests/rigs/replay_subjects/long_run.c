/* Folds its input and random numbers into a sum. With any argument it gives the SDK checkpoint callbacks. */
#include <jankbox.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned long sum;

static int save(jankbox_snapshot* snapshot, void* context) {
  jankbox_snapshot_write(snapshot, context, sizeof sum);
  return 0;
}

static int restore(const void* state, size_t size, void* context) {
  if (size != sizeof sum) return 1;
  memcpy(context, state, size);
  return 0;
}

int main(int argc, char** argv) {
  char line[64];
  jankbox_open(argv[0], "1");
  if (argc > 1) jankbox_checkpoints(save, restore, &sum);
  for (jankbox_safe_point(); fgets(line, sizeof line, stdin); jankbox_safe_point()) {
    const uint64_t frame = jankbox_frame_begin(0, 1000000000);
    sum = sum * 31 + strtoul(line, NULL, 10) + arc4random();
    printf("%lu %s", sum, line);
    jankbox_frame_end(frame);
  }
  jankbox_close();
  return 0;
}
