// Watches the evdev devices that have one of trigger.report_keys, also those that appear later. The kernel is
// asked to pass on those keys alone. No device is grabbed, so the keys go on doing what they do.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "agent/runtime/event_loop.h"
#include "agent/runtime/worker.h"
#include "agent/triggers/chord_trigger.h"

namespace jankbox::agent {

class ReportKeys {
 public:
  // Opening a device can wait for its hardware, so `opener` does that. `on_chord` must not destroy this.
  ReportKeys(const config::KeyChord& chord, EventLoop& loop, Worker& opener, Task on_chord);

  // Whether the first scan for devices has finished.
  bool ready() const { return ready_; }
  // Returns a sentence on why the chord cannot be pressed, or an empty string if it can.
  std::string Problem() const;

 private:
  struct Device {
    std::shared_ptr<Fd> file;
    config::KeyChord keys;  // The keys of the chord that this device has.
  };
  struct ScanResult {
    std::map<std::string, Device> devices;
    std::string problem;
  };
  struct Watched {
    Device device;
    EventLoop::Watch watch;
  };

  static Result<Device> OpenDevice(const std::string& path, const ChordTrigger& chord);
  void Scan();
  void FinishScan(const ScanResult& found);
  void Read(const std::string& name);

  const config::KeyChord chord_;
  ChordTrigger trigger_;
  EventLoop& loop_;
  Worker& opener_;
  Task on_chord_;
  Fd changes_;
  EventLoop::Watch changes_watch_;
  std::map<std::string, Watched> watched_;
  std::string problem_;
  bool ready_ = false;
  bool scanning_ = false;
  bool scan_again_ = false;
  Lifetime lifetime_;
};

}  // namespace jankbox::agent
