#include "agent/sources/ring_reader.h"

extern "C" {
#include <kbuffer.h>
}

#include <algorithm>

#include "base/files.h"
#include "base/text.h"

namespace jankbox::agent {
namespace {

Fd OpenCpuPipe(int instance_folder, uint16_t cpu) {
  auto pipe =
      OpenFile(Format("per_cpu/cpu{}/trace_pipe_raw", cpu), O_RDONLY | O_NONBLOCK, 0, instance_folder);
  return pipe ? std::move(*pipe) : Fd();
}

}  // namespace

Result<RingReader> RingReader::Open(int instance_folder, const PageFormat& format) {
  RingReader reader(instance_folder, format.page_bytes);
  for (const std::string& name : JB_TRY(ListFolder("per_cpu", instance_folder))) {
    const auto number = name.starts_with("cpu") ? ParseNumber<uint16_t>(name.substr(3)) : std::nullopt;
    if (!number) continue;
    Cpu cpu{.number = *number,
            .pipe = OpenCpuPipe(instance_folder, *number),
            .parser = {kbuffer_alloc(format.long_bytes == 8 ? KBUFFER_LSIZE_8 : KBUFFER_LSIZE_4,
                                     KBUFFER_ENDIAN_SAME_AS_HOST),
                       kbuffer_free},
            .time = MonoNow()};
    if (!cpu.parser) return Fail("out of memory");
    reader.cpus_.push_back(std::move(cpu));
  }
  if (reader.descriptors().empty()) return Fail("no CPU's trace_pipe_raw can be opened");
  return reader;
}

std::vector<int> RingReader::descriptors() const {
  std::vector<int> fds;
  for (const Cpu& cpu : cpus_) {
    if (cpu.pipe) fds.push_back(cpu.pipe.get());
  }
  return fds;
}

// A page that is full has no room for its own count of lost events, but the ring's statistics have it.
uint64_t RingReader::CountOverruns(Cpu& cpu) const {
  if (const int on_page = kbuffer_missed_events(cpu.parser.get()); on_page > 0) {
    cpu.overruns += on_page;
    return on_page;
  }
  const auto stats = ReadFile(Format("per_cpu/cpu{}/stats", cpu.number), kMiB, instance_folder_);
  const std::vector<std::string_view> words = stats ? Words(*stats) : std::vector<std::string_view>();
  const auto label = std::find(words.begin(), words.end(), "overrun:");
  const uint64_t total = words.end() - label >= 2 ? ParseNumber<uint64_t>(label[1]).value_or(0) : 0;
  const uint64_t before = std::exchange(cpu.overruns, std::max(total, cpu.overruns));
  return cpu.overruns - before;
}

void RingReader::LoadPage(Cpu& cpu, Nanos until, RingConsumer& consumer) {
  if (!cpu.pipe) cpu.pipe = OpenCpuPipe(instance_folder_, cpu.number);
  if (!cpu.pipe) return;
  cpu.page.resize(page_bytes_ / sizeof(uint64_t));
  while (cpu.event == nullptr) {
    const ssize_t length = read(cpu.pipe.get(), cpu.page.data(), page_bytes_);
    if (length <= 0 || kbuffer_load_subbuffer(cpu.parser.get(), cpu.page.data()) != 0) {
      if (length == 0 || errno == EAGAIN) cpu.time = std::max(cpu.time, until);
      return;
    }
    ++pages_read_;
    const bool lost_some = kbuffer_missed_events(cpu.parser.get()) != 0;
    const uint64_t lost = lost_some ? CountOverruns(cpu) : 0;
    unsigned long long time = cpu.time;
    cpu.event = static_cast<const char*>(kbuffer_read_event(cpu.parser.get(), &time));
    if (lost_some) consumer.OnLoss(cpu.number, cpu.time, static_cast<Nanos>(time), lost);
    cpu.time = static_cast<Nanos>(time);
  }
}

size_t RingReader::Drain(Nanos until, RingConsumer& consumer) {
  pages_read_ = 0;
  std::vector<Cpu*> due;  // A heap, earliest first.
  const auto later = [](const Cpu* a, const Cpu* b) { return a->time > b->time; };
  for (Cpu& cpu : cpus_) {
    if (cpu.event == nullptr) LoadPage(cpu, until, consumer);
    if (cpu.event != nullptr && cpu.time <= until) due.push_back(&cpu);
  }
  std::make_heap(due.begin(), due.end(), later);
  while (!due.empty()) {
    std::pop_heap(due.begin(), due.end(), later);
    Cpu& cpu = *due.back();
    const Nanos turn_ends = due.size() > 1 ? due.front()->time : until;
    while (cpu.event != nullptr && cpu.time <= turn_ends) {
      consumer.OnEvent(cpu.number, cpu.time,
                       {cpu.event, static_cast<size_t>(kbuffer_event_size(cpu.parser.get()))});
      unsigned long long time = 0;
      cpu.event = static_cast<const char*>(kbuffer_next_event(cpu.parser.get(), &time));
      if (cpu.event != nullptr) {
        cpu.time = static_cast<Nanos>(time);
      } else {
        LoadPage(cpu, until, consumer);
      }
    }
    if (cpu.event != nullptr && cpu.time <= until) {
      std::push_heap(due.begin(), due.end(), later);
    } else {
      due.pop_back();
    }
  }
  return pages_read_;
}

}  // namespace jankbox::agent
