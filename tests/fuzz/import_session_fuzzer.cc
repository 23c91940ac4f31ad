// Any bytes as a session's files, bare or inside each wrapping. Whatever is imported must be a bundle that
// the strict reader accepts.
#include <string>

#include "import/iotracer/cells.h"
#include "import/iotracer/session_metadata.h"
#include "import/iotracer/table_layout.h"
#include "tests/import/imported_bundle.h"

namespace jankbox::importer {
namespace {

constexpr std::string_view kTableStarts[] = {
    "timestamp,mono_ns,sector,latency_ms,operation,device,flags,pid,request_id\n2026-01-01 00:00:00,",
    "timestamp;sector;latency_ms\n2026-01-01 00:00:01;1;1\n",
    "mono_ns,pid,name,cmdline,creation_time,vms_kb,cpu_5s\n1,",
    "mono_ns,operation,filename,errno,return_value\n1,", "mono_ns,cpu,since_mono_ns\n1,"};

constexpr std::string_view kWrappingStarts[] = {"\x1F\x8B\x08", "\x28\xB5\x2F\xFD", "TRACE:\r\n\x78\x9C",
                                                "\xFF\xFE", "PK\3\4"};

}  // namespace
}  // namespace jankbox::importer

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace jankbox::importer;
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  ReadWhole(bytes, ',');
  ReadScaled(bytes, 3, '.');
  ReadDateTime(bytes);
  ReadDateTime("2026-01-01 00:00:00" + bytes);
  ReadDeviceCell(bytes);
  LayoutOfHeader(bytes);
  SessionMetadata().Read("manifest.json", "{\"jankbox\":{\"lost\":" + bytes + "}}");
  SessionMetadata().Read("disk_info.json", "{\"block_devices\":" + bytes + "}");
  (void)ImportBytes(std::string(kWrappingStarts[size % std::size(kWrappingStarts)]) + bytes);
  // Writing a bundle takes far longer than the rest, so only some inputs get that far.
  if (size % 8 == 0) {
    const std::string table = std::string(kTableStarts[size / 8 % std::size(kTableStarts)]) + bytes;
    (void)ImportBytes(table, size % 16 == 0 ? RawOptions() : AnonymizingOptions());
  }
  return 0;
}
