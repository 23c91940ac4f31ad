// Records counters with one tracer, as the lines of its input say, and answers each with a line.
//
//   bench-emitter sdk | lttng | mutex | floor | floor-monotonic | marker TRACE_MARKER_RAW
//
//   time FIRST THREADS COUNT     each thread records COUNT values; answers with CPU ns per event
//   skew FIRST BUSY QUIET TURNS  BUSY values on one CPU, then QUIET on another, TURNS times; answers 0
//
// Values count up from FIRST, so that a reader can tell which survived.
#include <atomic>
#include <cstdio>
#include <latch>
#include <string_view>
#include <thread>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "bench/cpus.h"
#include "bench/emitter/tracers.h"

namespace jankbox::bench {
namespace {

template <class Tracer>
[[gnu::noinline]] void Record(Tracer& tracer, int64_t first, int64_t count) {
  for (int64_t value = first; value < first + count; ++value) tracer(value);
}

template <class MakeTracer>
double TimeThreads(const MakeTracer& make_tracer, int64_t first, int64_t thread_count, int64_t count) {
  const std::vector<int> cpus = AllowedCpus();
  std::latch ready(thread_count);
  std::atomic<Nanos> spent = 0;
  std::vector<std::jthread> threads;
  threads.reserve(thread_count);
  for (int64_t i = 0; i < thread_count; ++i) {
    threads.emplace_back([&, i] {
      // Left to the scheduler, a short run's threads may share one CPU and never contend.
      if (thread_count > 1) PinTo(cpus[i % cpus.size()]);
      auto tracer = make_tracer();
      ready.arrive_and_wait();
      const Nanos before = ReadClock(CLOCK_THREAD_CPUTIME_ID);
      Record(tracer, first + i * count, count);
      spent += ReadClock(CLOCK_THREAD_CPUTIME_ID) - before;
    });
  }
  threads.clear();
  return static_cast<double>(spent) / static_cast<double>(thread_count * count);
}

template <class MakeTracer>
void RecordSkewed(const MakeTracer& make_tracer, int64_t first, int64_t busy, int64_t quiet, int64_t turns) {
  const std::vector<int> cpus = AllowedCpus();
  const std::jthread thread([&] {
    auto tracer = make_tracer();
    for (int64_t turn = 0; turn < turns; ++turn, first += busy + quiet) {
      PinTo(cpus.front());
      Record(tracer, first, busy);
      PinTo(cpus.back());
      Record(tracer, first + busy, quiet);
    }
  });
}

template <class MakeTracer>
Status RunCommands(const MakeTracer& make_tracer) {
  for (char line[256]; fgets(line, sizeof line, stdin) != nullptr;) {
    const std::vector<std::string_view> words = Words(line);
    const auto number = [&](size_t i) { return ParseNumber<int64_t>(words[i]).value_or(0); };
    double answer = 0;
    if (words.size() == 4 && words[0] == "time") {
      answer = TimeThreads(make_tracer, number(1), number(2), number(3));
    } else if (words.size() == 5 && words[0] == "skew") {
      RecordSkewed(make_tracer, number(1), number(2), number(3), number(4));
    } else {
      return Fail("unknown command {}", Quoted(line));
    }
    printf("%f\n", answer);
    fflush(stdout);
  }
  return {};
}

Status RunEmitter(const std::vector<std::string>& arguments) {
  const std::string tracer = arguments.empty() ? "" : arguments[0];
  if (tracer == "sdk") {
    if (const int error = jankbox_open("bench", "1"); error != 0) return SystemError(-error, "jankbox_open");
    return RunCommands([] { return SdkTracer(); });
  }
  if (tracer == "lttng") return RunCommands([] { return LttngTracer(); });
  if (tracer == "mutex") return RunCommands([] { return MutexTracer(); });
  if (tracer == "floor") return RunCommands([] { return FloorTracer<true>(); });
  if (tracer == "floor-monotonic") return RunCommands([] { return FloorTracer<false>(); });
  if (tracer == "marker" && arguments.size() == 2) {
    const Fd marker = JB_TRY(OpenFile(arguments[1], O_WRONLY));
    return RunCommands([&] { return MarkerTracer{marker.get()}; });
  }
  return Fail("name a tracer: sdk, lttng, mutex, floor, floor-monotonic, or marker and its file");
}

}  // namespace
}  // namespace jankbox::bench

int main(int argc, char** argv) {
  const jankbox::Status status = jankbox::bench::RunEmitter({argv + 1, argv + argc});
  if (!status) fprintf(stderr, "bench-emitter: %s\n", status.error().message.c_str());
  return status ? 0 : 1;
}
