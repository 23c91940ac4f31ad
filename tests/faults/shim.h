// A library that tests preload into the real programs, to kill them between two writes, to move their
// clocks and to lose what they have not synced. tests/rigs/fault_shim.py steers it, through the folder that
// FAULT_SHIM_FOLDER names.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

namespace jankbox::faults {

// The file `control`, shared by all the processes of one machine.
struct Control {
  std::atomic<int64_t> wall_offset_ns;
  std::atomic<int64_t> boot_offset_ns;
  std::atomic<int64_t> victim;      // 1: jankbox pack; 2: jankbox sync; 3: jankbox-server serve.
  std::atomic<int64_t> steps_left;  // The victim dies at the step that takes this to zero.
  std::atomic<int64_t> with_power;  // The victim's death also sets power_off.
  std::atomic<int64_t> power_off;   // Every process dies at its next step.
  std::atomic<int64_t> synchronous_off;
};

Control& TheControl();
std::string PathInFolder(const std::string& name);
// A point at which the process may die.
void Step();

// Makes the default SQLite VFS one that keeps, in unsynced/NAME, what it would take to undo each write to
// the file NAME since its last sync. After a power cut, the test undoes them.
void InstallForgetfulVfs();

}  // namespace jankbox::faults
