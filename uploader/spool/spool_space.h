// Keeps the spool's files within the quota at every moment, even in the middle of a write.
//
// No transaction writes much more than one chunk, so the WAL needs only a small, fixed share of the quota.
// The database and any corrupt copy of it share the rest.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/result.h"
#include "base/sqlite/database.h"
#include "uploader/spool/eviction_order.h"
#include "uploader/spool/spool_file.h"

namespace jankbox::uploader {

// An instance must not outlive the SpoolFile::Use call that created it.
class SpoolSpace {
 public:
  SpoolSpace(const SpoolFile& file, sqlite::Database& database, uint64_t quota);

  uint64_t chunk_size() const { return chunk_size_; }

  // Evicts bundles that are worth less than a new one until it fits, and counts the evictions. If that cannot
  // make it fit, it is counted as lost, and the call fails with EFBIG. The file grows only while `min_free`
  // stays free on its disk; ENOSPC means that the bundle may fit once the disk has more room.
  Status MakeRoom(uint64_t size, const EvictionCandidate& bundle, uint64_t min_free);
  // Deletes orphan chunks, and shrinks the file to what it holds.
  Status Compact();

 private:
  struct Victim {
    std::string id;
    uint64_t size = 0;
  };

  uint64_t Footprint(uint64_t size) const;
  Result<uint64_t> BytesInUse();
  Result<uint64_t> FootprintOfReports();
  Result<uint64_t> FileBytes();
  Result<uint64_t> RoomOnDisk(uint64_t min_free);
  // Returns false if the bundles that are worth less than `bundle` cannot bring the bytes in use down to
  // `most`.
  Result<bool> EvictFor(const EvictionCandidate& bundle, uint64_t most);
  // Returns the staged bundles that are worth less than `bundle`, the least first.
  Result<std::vector<Victim>> VictimsFor(const EvictionCandidate& bundle);
  Status FillInGlitches();
  Status DeleteOrphanChunks();
  Status Refuse(std::string_view reason, std::string message);

  const SpoolFile& file_;
  sqlite::Database& database_;
  uint64_t quota_;
  uint64_t chunk_size_;
  uint64_t usable_bytes_;  // The quota less the WAL's share.
};

}  // namespace jankbox::uploader
