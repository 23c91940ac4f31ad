// A digest is the summary that fleet analysis keeps of one bundle. Its size is bounded, whatever the bundle
// holds. Text is valid UTF-8, and as untrusted as the bundle. Times are wall times, by the device's clock.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/diagnosis/group_name.h"
#include "base/clock.h"
#include "base/wire.h"

namespace jankbox::fleet {

// The glitches of one group in one bundle.
struct GroupDigest {
  std::string key;
  analysis::GroupName name;
  std::vector<Nanos> durations;
  JB_WIRE_FIELDS(key, name, durations)
};

struct ReportDigest {
  Nanos time = 0;
  std::string note;
  std::string app;
  std::string group_key;
  std::string summary;
  JB_WIRE_FIELDS(time, note, app, group_key, summary)
};

struct LatencyDigest {
  std::string disk;  // Its family, such as "mmcblk".
  std::string operation;
  std::string histogram;  // A packed LatencyHistogram.
  JB_WIRE_FIELDS(disk, operation, histogram)
};

struct Digest {
  std::string id;
  std::string machine_id;
  std::string build;
  std::string model;
  std::string thresholds;
  Nanos time = 0;         // The time of the first trigger.
  bool own_key = false;   // The device has no fleet key, so its pseudonyms match no other's.
  uint64_t events = 0;    // Rows, in all streams.
  uint64_t left_out = 0;  // The number of glitches over a digest's limit.
  std::string summary;    // The verdict's summary of the longest glitch.
  std::vector<GroupDigest> groups;
  std::vector<ReportDigest> reports;
  std::vector<LatencyDigest> latencies;
  JB_WIRE_FIELDS(id, machine_id, build, model, thresholds, time, own_key, events, left_out, summary, groups,
                 reports, latencies)
};

// The trace must have been read with no real names.
Digest DigestOf(const analysis::Trace& trace, const analysis::Verdict& verdict);

}  // namespace jankbox::fleet
