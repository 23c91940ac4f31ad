#include "import/iotracer/session_metadata.h"

#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "bundle/manifest/manifest.h"
#include "events/build_fingerprint.h"
#include "import/iotracer/cells.h"

namespace jankbox::importer {
namespace {

using nlohmann::json;

constexpr size_t kMaxListed = 256;

const json& Member(const json& object, const char* key) {
  static const json kNull;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNull;
}

// The first of the keys that holds text.
std::string TextMember(const json& object, std::initializer_list<const char*> keys) {
  constexpr size_t kLongestText = 256;
  for (const char* key : keys) {
    const json& value = Member(object, key);
    if (value.is_string()) return std::string(Truncated(value.get_ref<const std::string&>(), kLongestText));
  }
  return "";
}

// Android's properties are text, even for numbers.
uint64_t CountMember(const json& object, const char* key) {
  const json& value = Member(object, key);
  return value.is_number_unsigned() ? value.get<uint64_t>()
                                    : ParseNumber<uint64_t>(TextMember(object, {key})).value_or(0);
}

void ReadSessionManifest(const json& root, SessionMetadata& metadata) {
  metadata.has_manifest = true;
  metadata.machine_id = TextMember(root, {"machine_id", "device_id"});
  const std::string platform = Lowercase(TextMember(root, {"platform"}));
  for (const char* known : {"android", "linux", "windows", "macos", "darwin"}) {
    if (platform.starts_with(known)) metadata.platform = known;
  }
  if (const json& offset = Member(Member(root, "clock"), "mono_to_real_offset_ns");
      offset.is_number_integer()) {
    const auto value = offset.get<Nanos>();
    if (value >= -kNever && value <= std::numeric_limits<Nanos>::max() - kNever)
      metadata.mono_to_real_offset = value;
  }

  const json& own = Member(root, "jankbox");
  const json& privacy = Member(own, "privacy");
  const std::string key_id = TextMember(privacy, {"key_id"});
  if (Member(privacy, "anonymized") == true &&
      key_id.find_first_not_of("0123456789abcdef") == std::string::npos) {
    metadata.key_id = key_id;
    metadata.fleet_key = Member(privacy, "fleet_key") == true;
  }
  metadata.build = TextMember(own, {"build"});
  metadata.model = TextMember(own, {"model"});
  const json& lost = Member(own, "lost");
  for (auto entry = lost.begin();
       lost.is_object() && entry != lost.end() && metadata.lost.size() < kMaxListed; ++entry) {
    const bool is_reason = entry.key().size() <= 64 &&
                           entry.key().find_first_not_of("abcdefghijklmnopqrstuvwxyz_") == std::string::npos;
    if (is_reason && entry->is_number_unsigned()) metadata.lost[entry.key()] = entry->get<uint64_t>();
  }
}

void ReadCpuInfo(const json& root, SessionMetadata& metadata) {
  metadata.spec.cpu_brand = TextMember(root, {"brand"});
  metadata.spec.logical_cores = static_cast<uint32_t>(CountMember(root, "cores_logical"));
  metadata.spec.android.abi = TextMember(root, {"abi"});
  metadata.spec.android.soc_manufacturer = TextMember(root, {"soc_manufacturer"});
  metadata.spec.android.soc_model = TextMember(root, {"soc_model"});
}

void ReadMemoryInfo(const json& root, SessionMetadata& metadata) {
  metadata.spec.memory_total_bytes = CountMember(root, "total_bytes");
  metadata.spec.memory_available_bytes = CountMember(root, "available_bytes");
  metadata.spec.swap_total_bytes = CountMember(root, "swap_total_bytes");
  metadata.spec.swap_free_bytes = CountMember(root, "swap_free_bytes");
}

void ReadDiskInfo(const json& root, SessionMetadata& metadata) {
  for (const json& partition : Member(root, "partitions")) {
    if (metadata.spec.partitions.size() == kMaxListed) break;
    metadata.spec.partitions.push_back(
        {TextMember(partition, {"device"}), TextMember(partition, {"mountpoint"}),
         TextMember(partition, {"fstype"}), CountMember(partition, "total_bytes"),
         CountMember(partition, "free_bytes")});
  }
  for (const json& disk : Member(root, "block_devices")) {
    if (metadata.spec.block_devices.size() == kMaxListed) break;
    const bool rotational = Member(disk, "rotational") == true || CountMember(disk, "rotational") != 0;
    metadata.spec.block_devices.push_back({TextMember(disk, {"name"}),
                                           ReadDeviceCell(TextMember(disk, {"device"})).value_or(0),
                                           CountMember(disk, "size_bytes"), rotational});
  }
}

void ReadOsInfo(const json& root, SessionMetadata& metadata) {
  events::SystemSpec& spec = metadata.spec;
  spec.system = TextMember(root, {"system"});
  spec.kernel_release = TextMember(root, {"kernel_release", "release"});
  spec.kernel_version = TextMember(root, {"kernel_version", "version"});
  spec.machine = TextMember(root, {"machine"});
  spec.os_build = events::WithoutBuilder(TextMember(root, {"build_fingerprint"}));
  spec.manufacturer = TextMember(root, {"manufacturer"});
  spec.model = TextMember(root, {"model"});
  spec.android.release = TextMember(root, {"android_release"});
  spec.android.sdk = static_cast<uint32_t>(CountMember(root, "android_sdk"));
  spec.android.device = TextMember(root, {"device"});
}

struct MetadataFile {
  std::string_view name;
  void (*read)(const json&, SessionMetadata&);
};

// The Windows tracer adds a time and an id to these names.
const MetadataFile* FindMetadataFile(std::string_view file_name) {
  static constexpr MetadataFile kFiles[] = {{"manifest", ReadSessionManifest},
                                            {"cpu_info", ReadCpuInfo},
                                            {"memory_info", ReadMemoryInfo},
                                            {"disk_info", ReadDiskInfo},
                                            {"os_info", ReadOsInfo}};
  const std::string name = Lowercase(file_name);
  const auto* found = std::find_if(std::begin(kFiles), std::end(kFiles),
                                   [&](const MetadataFile& file) { return name.starts_with(file.name); });
  return found != std::end(kFiles) && name.find(".json") != std::string::npos ? found : nullptr;
}

}  // namespace

bool SessionMetadata::Wants(std::string_view file_name) { return FindMetadataFile(file_name) != nullptr; }

bool SessionMetadata::Read(std::string_view file_name, std::string_view text) {
  const MetadataFile* file = FindMetadataFile(file_name);
  if (file == nullptr || !bundle::CheckJsonObject(file_name, text)) return false;
  file->read(json::parse(text, nullptr, /*allow_exceptions=*/false), *this);
  if (file->name != "manifest") spec_files.insert(Format("system_spec/{}.json", file->name));
  return true;
}

}  // namespace jankbox::importer
