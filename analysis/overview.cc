#include "analysis/overview.h"

#include "analysis/frame_scan.h"
#include "analysis/request_scan.h"
#include "bundle/reader.h"

namespace jankbox::analysis {

Result<Overview> ReadOverview(bundle::ByteSource source) {
  bundle::Reader reader = JB_TRY(bundle::Reader::Open(std::move(source)));
  FrameScan frames;
  RequestScan requests;
  while (bundle::Table* table = JB_TRY(reader.NextTable())) {
    JB_TRY(frames.Read(*table));
    JB_TRY(requests.Read(*table));
  }
  const bundle::Manifest& manifest = reader.manifest();
  return Overview{manifest, std::move(frames).Finish(manifest), std::move(requests).Finish(manifest)};
}

}  // namespace jankbox::analysis
