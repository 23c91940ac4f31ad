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

  // It has looked at the devices that there were at its start.
  bool ready() const { return ready_; }
  // A sentence on why the chord cannot be pressed; empty if it can.
  std::string Problem() const;

 private:
  struct Device {
    std::shared_ptr<Fd> file;
    config::KeyChord keys;  // Those of the chord that it has.
  };
  struct Found {
    std::map<std::string, Device> devices;
    std::string problem;
  };
  struct Watched {
    Device device;
    EventLoop::Watch watch;
  };

  static Result<Device> OpenDevice(const std::string& path, const ChordTrigger& chord);
  void Search();
  void Adopt(const Found& found);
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
  bool searching_ = false;
  bool search_again_ = false;
  Lifetime lifetime_;
};

}  // namespace jankbox::agent
