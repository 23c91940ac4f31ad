#include "agent/sources/device/filesystems.h"

#include <unistd.h>

#include <set>

#include "agent/sources/device/system_spec.h"
#include "base/files.h"

namespace jankbox::agent {
namespace {

std::string DeviceFolder(const std::string& sysfs, uint32_t device) {
  return Format("{}/dev/block/{}:{}", sysfs, events::DeviceMajor(device), events::DeviceMinor(device));
}

bool PathExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

void AddWithDevicesAbove(const std::string& sysfs, uint32_t device, std::set<uint32_t>& found) {
  if (!found.insert(device).second) return;
  const std::string own = DeviceFolder(sysfs, device);
  for (const std::string& folder : {own, own + "/holders"}) {
    const auto names = ListFolder(folder);
    if (!names) continue;
    for (const std::string& name : *names) {
      const std::string entry = Format("{}/{}", folder, name);
      if (folder == own && !PathExists(entry + "/partition")) continue;
      if (const auto number = ReadDeviceNumber(entry)) AddWithDevicesAbove(sysfs, *number, found);
    }
  }
}

}  // namespace

std::vector<uint32_t> DevicesOnDisks(const std::vector<uint32_t>& disks, const std::string& sysfs) {
  std::set<uint32_t> found;
  for (const uint32_t disk : disks) AddWithDevicesAbove(sysfs, disk, found);
  return {found.begin(), found.end()};
}

bool LacksRequestQueue(uint32_t disk, const std::string& sysfs) {
  const std::string folder = DeviceFolder(sysfs, disk);
  // Before Linux 5.0 a queue may be of the single kind, which always has a scheduler.
  return PathExists(folder) && !PathExists(folder + "/mq") && !PathExists(folder + "/queue/iosched");
}

void FilesystemTypes::Look(Nanos now) {
  constexpr Nanos kKeptUnmounted = 5 * kSecond;
  constexpr std::pair<const char*, events::Filesystem> kTypes[] = {{"ext4", events::Filesystem::kExt4},
                                                                   {"f2fs", events::Filesystem::kF2fs}};
  looked_at_ = now;
  for (const auto& [folder, type] : kTypes) {
    const auto names = ListFolder(Format("{}/fs/{}", sysfs_, folder));
    if (!names) continue;
    for (const std::string& name : *names) {
      if (const auto device = ReadDeviceNumber(Format("{}/class/block/{}", sysfs_, name)))
        mounted_[*device] = {type, now};
    }
  }
  std::erase_if(mounted_, [&](const auto& entry) { return now - entry.second.seen_at > kKeptUnmounted; });
}

void FilesystemTypes::Refresh(Nanos now) {
  if (now - looked_at_ > kSecond) Look(now);
}

events::Filesystem FilesystemTypes::On(uint32_t device, Nanos now) {
  // A device with another filesystem misses at each of its events, so those look only now and then.
  if (!mounted_.contains(device)) {
    const auto [miss, is_first] = missed_at_.try_emplace(device, now);
    if (is_first || now - miss->second > kSecond) Look(miss->second = now);
  }
  const auto found = mounted_.find(device);
  return found == mounted_.end() ? events::Filesystem::kUnknown : found->second.type;
}

}  // namespace jankbox::agent
