#include "agent/sources/input/report_keys.h"

#include <linux/input.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

#include <array>
#include <climits>
#include <set>

#include "base/files.h"
#include "base/log.h"

namespace jankbox::agent {
namespace {

constexpr const char* kInputFolder = "/dev/input";

// A bitmap, as evdev lays it out.
struct EvdevBits {
  static constexpr size_t kWordBits = sizeof(unsigned long) * CHAR_BIT;
  std::array<unsigned long, KEY_CNT / kWordBits> words{};

  bool Has(size_t bit) const { return (words[bit / kWordBits] >> bit % kWordBits & 1) != 0; }
  void Add(size_t bit) { words[bit / kWordBits] |= 1UL << bit % kWordBits; }
};

// Asks the kernel to pass on only `codes`. Before Linux 4.4 this fails, and ChordTrigger is the only filter.
void PassOnly(int device, uint32_t type, const EvdevBits& codes) {
  input_mask mask{type, sizeof codes.words, reinterpret_cast<uintptr_t>(codes.words.data())};
  ioctl(device, EVIOCSMASK, &mask);
}

}  // namespace

ReportKeys::ReportKeys(const config::KeyChord& chord, EventLoop& loop, Worker& opener, Task on_chord)
    : chord_(chord),
      trigger_(chord),
      loop_(loop),
      opener_(opener),
      on_chord_(std::move(on_chord)),
      changes_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {
  if (changes_) {
    changes_watch_ = loop_.OnReadable(changes_.get(), [this] {
      char unread[4096];
      while (read(changes_.get(), unread, sizeof unread) > 0) {
      }
      Scan();
    });
  } else {
    LogLine(FailErrno("trigger.report_keys will miss devices that appear later").message);
  }
  Scan();
}

Result<ReportKeys::Device> ReportKeys::OpenDevice(const std::string& path, const ChordTrigger& chord) {
  Device device{std::make_shared<Fd>(JB_TRY(OpenFile(path, O_RDONLY | O_NONBLOCK)))};
  const int fd = device.file->get();
  EvdevBits present, wanted, types;
  if (ioctl(fd, EVIOCGBIT(EV_KEY, sizeof present.words), present.words.data()) < 0)
    return FailErrno("cannot list the keys of {}", path);
  for (uint16_t code = 0; code < KEY_CNT; ++code) {
    if (!present.Has(code) || !chord.Includes(code)) continue;
    wanted.Add(code);
    device.keys.push_back(config::ChordCodeOf(code));
  }
  types.Add(EV_KEY);
  PassOnly(fd, EV_SYN, types);  // The mask for EV_SYN selects event types.
  PassOnly(fd, EV_KEY, wanted);
  return device;
}

void ReportKeys::Scan() {
  scan_again_ = scanning_;
  if (scanning_) return;
  // /dev/input exists only while there is a device. A new node may get its permissions a little later.
  inotify_add_watch(changes_.get(), "/dev", IN_CREATE | IN_ONLYDIR);
  inotify_add_watch(changes_.get(), kInputFolder, IN_CREATE | IN_ATTRIB);
  std::set<std::string> known;
  for (const auto& entry : watched_) known.insert(entry.first);
  scanning_ = opener_.Run(
      lifetime_.token,
      [known, chord = ChordTrigger(chord_)] {
        ScanResult found;
        const auto names = ListFolder(kInputFolder);
        if (!names) return ScanResult{.problem = names.error().message};
        for (const std::string& name : *names) {
          if (!name.starts_with("event") || known.contains(name)) continue;
          auto device = OpenDevice(Format("{}/{}", kInputFolder, name), chord);
          if (!device) found.problem = device.error().message;
          if (device && !device->keys.empty()) found.devices[name] = std::move(*device);
        }
        return found;
      },
      [this](const ScanResult& found) { FinishScan(found); });
}

void ReportKeys::FinishScan(const ScanResult& found) {
  const std::string before = ready_ ? Problem() : "";
  for (const auto& entry : found.devices) {
    Watched& watched = watched_[entry.first];
    watched.device = entry.second;
    watched.watch = loop_.OnReadable(entry.second.file->get(), [this, name = entry.first] { Read(name); });
  }
  problem_ = found.problem;
  ready_ = true;
  scanning_ = false;
  if (const std::string now = Problem(); !now.empty() && now != before) LogLine(now);
  if (scan_again_) Scan();
}

void ReportKeys::Read(const std::string& name) {
  const int fd = watched_.at(name).device.file->get();
  input_event event{};
  ssize_t length = 0;
  while ((length = read(fd, &event, sizeof event)) == sizeof event) {
    if (event.type == EV_SYN && event.code == SYN_DROPPED) trigger_.Release(fd);
    if (event.type == EV_KEY && trigger_.OnKey(fd, event.code, event.value != 0)) on_chord_();
  }
  if (length < 0 && errno == EAGAIN) return;
  // The device was unplugged, and another may already have its name.
  trigger_.Release(fd);
  watched_.erase(name);
  Scan();
}

std::string ReportKeys::Problem() const {
  config::KeyChord lacking = chord_;
  for (const auto& entry : watched_) {
    for (const uint16_t code : entry.second.device.keys) std::erase(lacking, code);
  }
  if (lacking.empty() || !ready_) return "";
  return Format("trigger.report_keys cannot be pressed, since no input device has {}{}{}.",
                config::FormatKeyChord(lacking), problem_.empty() ? "" : ": ", problem_);
}

}  // namespace jankbox::agent
