// What glitches of one problem have in common on every device. Glitches with equal names form a group.
#pragma once

#include <string>

#include "analysis/diagnosis/verdict.h"
#include "base/wire.h"

namespace jankbox::analysis {

struct GroupName {
  std::string app;
  std::string site;
  std::string root_cause;
  std::string culprit_kind;
  std::string culprit;  // Empty unless it is another process, or a device.
  JB_WIRE_FIELDS(app, site, root_cause, culprit_kind, culprit)

  std::string Key() const;
};

// Leaves out what differs between devices and builds: pids, the numbers of disks and of numbered workers,
// and the suffixes that a compiler gives to kernel functions.
GroupName NameGroup(const std::string& app, const std::string& site, Cause root_cause,
                    const Culprit& culprit);

// Returns a disk's name without the part that varies between devices: mmcblk0 on one is mmcblk1 on the next,
// sda may be sdb, and "md_" is followed by a name that a user chose.
std::string DiskFamily(const std::string& name);

}  // namespace jankbox::analysis
