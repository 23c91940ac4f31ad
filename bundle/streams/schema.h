// The streams of a bundle and their columns, as docs/reference/bundle-format.md specifies them. `ds`,
// `process`, `fs` and `filesystem_snapshot` are io-tracer's and may not change. Readers find columns by name,
// so ours may gain some.
#pragma once

#include <span>
#include <string_view>

namespace jankbox::bundle {

struct ColumnSchema {
  std::string_view name;
  std::string_view type;  // datetime, string, int or float.
  std::string_view unit;
  std::string_view description;
};

struct StreamSchema {
  std::string_view name;  // Also its folder, and the prefix of its files.
  std::string_view description;
  std::span<const ColumnSchema> columns;  // The last is mono_ns.
};

extern const StreamSchema kDsStream;
extern const StreamSchema kDsPendingStream;
extern const StreamSchema kDsErrorStream;
extern const StreamSchema kProcessStream;
extern const StreamSchema kFsStream;
extern const StreamSchema kFilesystemSnapshotStream;
extern const StreamSchema kTaskStream;
extern const StreamSchema kThreadSampleStream;
extern const StreamSchema kSchedStream;
extern const StreamSchema kKernelLossStream;
extern const StreamSchema kDirtyStream;
extern const StreamSchema kSignalStream;
extern const StreamSchema kReclaimStream;
extern const StreamSchema kFaultStream;
extern const StreamSchema kCpuClockStream;
extern const StreamSchema kAppStream;
extern const StreamSchema kReplayStream;
extern const StreamSchema kSummaryStream;

}  // namespace jankbox::bundle
