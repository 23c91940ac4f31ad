// A 60 Hz app that saves its state on the render thread, as too many do.
//
//   jankbox-example [--save FILE] [--seconds N]
//
// With --save it writes and syncs FILE ten times a second, so a slow disk makes it jank. SIGUSR1 makes
// one frame compute for half a second. It runs until SIGINT or SIGTERM, or for N seconds.
#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <jankbox.hpp>
#include <string_view>
#include <thread>

namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr auto kFrameBudget = 16'666'667ns;
constexpr int kFramesPerSave = 6;

volatile std::sig_atomic_t stop_asked = 0;
volatile std::sig_atomic_t heavy_frame_asked = 0;

void Compute(Clock::duration length) {
  for (const auto until = Clock::now() + length; Clock::now() < until;) {
  }
}

bool SaveState(int file, int64_t position) {
  JANKBOX_SLICE("save_state");
  return pwrite(file, &position, sizeof position, 0) == sizeof position && fsync(file) == 0;
}

void Render() {
  if (heavy_frame_asked != 0) {
    heavy_frame_asked = 0;
    JANKBOX_SLICE("decode_keyframe");
    Compute(500ms);
  }
  JANKBOX_SLICE("draw");
  Compute(1ms);
}

int Play(int save_file, Clock::time_point until) {
  const jankbox::Session session("player", "1.0");
  const jankbox::Heartbeat heartbeat(5s);
  const uint32_t position_name = jankbox_name("position");
  auto vsync = Clock::now();
  for (int64_t position = 0; stop_asked == 0 && vsync < until; ++position) {
    heartbeat.Beat();
    jankbox::Frame frame(kFrameBudget, vsync);
    jankbox_counter(position_name, position);
    Render();
    if (save_file >= 0 && position % kFramesPerSave == 0 && !SaveState(save_file, position)) {
      perror("jankbox-example: cannot save");
      return 1;
    }
    frame.End();
    // A late frame skips the vsyncs that it missed, as on a real display.
    while (vsync <= Clock::now()) vsync += kFrameBudget;
    std::this_thread::sleep_until(vsync);
  }
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  int save_file = -1;
  auto until = Clock::time_point::max();
  for (int i = 1; i < argc; i += 2) {
    const std::string_view flag = i + 1 < argc ? argv[i] : "";
    if (flag == "--seconds" && atoi(argv[i + 1]) > 0) {
      until = Clock::now() + std::chrono::seconds(atoi(argv[i + 1]));
    } else if (flag != "--save") {
      fputs("usage: jankbox-example [--save FILE] [--seconds N]\n", stderr);
      return 2;
    } else if (save_file = open(argv[i + 1], O_WRONLY | O_CREAT | O_CLOEXEC, 0600); save_file < 0) {
      perror(argv[i + 1]);
      return 1;
    }
  }
  std::signal(SIGINT, [](int) { stop_asked = 1; });
  std::signal(SIGTERM, [](int) { stop_asked = 1; });
  std::signal(SIGUSR1, [](int) { heavy_frame_asked = 1; });
  return Play(save_file, until);
}
