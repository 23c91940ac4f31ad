#include "backend/ingest/upload_quota.h"

#include "backend/ingest/ingest.h"

namespace jankbox::backend {
namespace {

constexpr Nanos kAbandonedAfter = kHour;
constexpr Counter kDisplacedUploads{
    "jankbox_uploads_displaced_total",
    "Abandoned uploads that were removed to make room for their device's next."};

Result<bool> TryToAddUpload(const Services& services, const Upload& upload) {
  Catalog& catalog = services.catalog;
  bool added = false;
  JB_TRY(catalog.Transact([&]() -> Status {
    added = JB_TRY(catalog.Number("SELECT COUNT(*) FROM uploads WHERE device = ? AND received_bytes < length",
                                  {upload.device})) < services.max_open_uploads;
    return added ? AddUpload(catalog, upload) : Status();
  }));
  return added;
}

// One that has long stood still, or whose bundle is stored already or is being begun again.
Result<std::optional<std::string>> FindAbandonedUpload(const Services& services, const Upload& next) {
  return services.catalog.SelectOne(
      "SELECT id FROM uploads WHERE device = ?1 AND received_bytes < length AND (expires_ns < ?2 OR "
      "bundle_id = ?3 OR EXISTS (SELECT 1 FROM receipts WHERE receipts.device = ?1 AND "
      "receipts.id = uploads.bundle_id)) ORDER BY expires_ns LIMIT 1",
      {next.device, next.expires - kAbandonedAfter, next.bundle_id},
      [](const SqlRow& row) { return row.Text(0); });
}

}  // namespace

Result<bool> AddUploadWithinQuota(const Services& services, const Upload& upload) {
  if (JB_TRY(TryToAddUpload(services, upload))) return true;
  const std::optional<std::string> abandoned = JB_TRY(FindAbandonedUpload(services, upload));
  if (!abandoned) return false;
  JB_TRY(DiscardUpload(services, *abandoned));
  services.metrics->Add(kDisplacedUploads);
  return TryToAddUpload(services, upload);
}

Result<bool> HasRoomForChunk(const Services& services, const Upload& upload) {
  return JB_TRY(services.catalog.Number("SELECT COUNT(*) FROM chunks WHERE upload = ?", {upload.id})) <
         services.max_chunks;
}

}  // namespace jankbox::backend
