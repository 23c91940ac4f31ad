// Keeps the spool's files within the quota at every moment, even in the middle of a write.
//
// No transaction writes much more than one chunk, so the WAL needs only a small, fixed share of the quota.
// The database and any corrupt copy of it share the rest.
#pragma once

#include <cstdint>

#include "base/result.h"
#include "base/sqlite/database.h"
#include "uploader/spool/spool_file.h"

namespace jankbox::uploader {

// An instance must not outlive the SpoolFile::Use call that created it.
class SpoolSpace {
 public:
  SpoolSpace(const SpoolFile& file, sqlite::Database& database, uint64_t quota);

  uint64_t chunk_size() const { return chunk_size_; }

  // Evicts bundles until a new one fits, and counts the evictions. A bundle that can never fit is counted as
  // lost, and the call fails with EFBIG. The file grows only while `min_free` stays free on its disk; ENOSPC
  // means that even eviction could not make enough room.
  Status MakeRoom(uint64_t size, bool is_report, uint64_t min_free);
  // Deletes orphan chunks, and shrinks the file to what it holds.
  Status Compact();

 private:
  uint64_t Footprint(uint64_t size) const;
  Result<uint64_t> BytesInUse();
  Result<uint64_t> FootprintOfReports();
  Result<uint64_t> FileBytes();
  Result<uint64_t> RoomOnDisk(uint64_t min_free);
  Result<bool> EvictOne(bool reports_too);
  Status DeleteOrphanChunks();
  Status Refuse(std::string_view reason, std::string message);

  const SpoolFile& file_;
  sqlite::Database& database_;
  uint64_t quota_;
  uint64_t chunk_size_;
  uint64_t usable_bytes_;  // The quota less the WAL's share.
};

}  // namespace jankbox::uploader
