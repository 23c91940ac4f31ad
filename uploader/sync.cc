#include "uploader/sync.h"

#include "config/state_dir.h"
#include "uploader/confine.h"
#include "uploader/delivery.h"
#include "uploader/failure.h"
#include "uploader/folder.h"
#include "uploader/helper.h"
#include "uploader/spool.h"

namespace jankbox::uploader {
namespace {

Status DeliverStaged(Spool& spool, DeviceSession& session, const StagedBundle& bundle) {
  JB_TRY(spool.ReadChecked(bundle, [](std::string_view) { return Status(); }));
  return Deliver(session, bundle.id, bundle.sha256,
                 {.size = bundle.size,
                  .read = [&](uint64_t offset, size_t limit) { return spool.Read(bundle.id, offset, limit); },
                  .location = bundle.location,
                  .save_location = [&](const std::string& location) -> Status {
                    // A full disk must not stop the upload that would free it. It only cannot resume.
                    Status saved = spool.SetLocation(bundle.id, location);
                    return saved || saved.error().system_code == ENOSPC ? Status() : saved;
                  }});
}

// Every bundle leaves the queue, as uploaded, damaged or set aside, or else ends the run. `trouble` gets
// the last reason for which one was not uploaded.
Status DrainSpool(Spool& spool, DeviceSession& session, std::string& trouble) {
  while (const auto bundle = JB_TRY(spool.NextPending())) {
    const Status delivered = DeliverStaged(spool, session, *bundle);
    if (delivered) {
      JB_TRY(spool.RemoveUploaded(bundle->id));
    } else if (delivered.error().system_code == Spool::kUnreadable) {
      trouble = delivered.error().message;
      JB_TRY(spool.RemoveDamaged(bundle->id));
    } else if (ClassOf(delivered.error()) == FailureClass::kRefused) {
      trouble = Format("the bundle {} is set aside: {}", bundle->id, delivered.error().message);
      JB_TRY(spool.SetAside(bundle->id, delivered.error().message));
    } else {
      return delivered.error();
    }
    ReportProgress(JB_TRY(spool.Counts()));
  }
  return {};
}

Result<events::HelperReport> UploadPending(const config::Settings& settings, const Result<Trust>& trust,
                                           Spool& spool) {
  events::HelperReport report{.outcome = events::HelperReport::Outcome::kDone};
  const events::SpoolCounts counts = JB_TRY(spool.Counts());
  ReportProgress(counts);
  if (settings.upload.url.empty() || counts.pending == 0) return report;
  if (!trust) return trust.error();

  // Two at once would send each bundle twice.
  const Fd turn =
      JB_TRY(TakeLock(config::UploaderDir(settings.agent.state_dir), "sync.lock", settings.upload.timeout));
  DeviceSession session(settings, *trust);
  if (const Status drained = DrainSpool(spool, session, report.problem); !drained) {
    report = FailureReport(drained.error());
    report.retry_after = session.retry_after();
  }
  return report;
}

events::HelperReport Sync(const config::Settings& settings) {
  // The CA's file may be readable only by the agent's user.
  const Result<Trust> trust = LoadTrust(settings.upload);
  if (const Status confined = Confine(settings.agent.helper_user); !confined) {
    return BlockedReport(confined.error());
  }
  ExitWithAgent();

  Spool spool(settings.agent.state_dir, settings.spool.quota);
  const auto uploaded = UploadPending(settings, trust, spool);
  events::HelperReport report = uploaded ? *uploaded : FailureReport(uploaded.error());
  // Only an empty queue is worth tidying: the next bundles reuse the space of a full one.
  if (report.outcome == events::HelperReport::Outcome::kDone) {
    if (const Status tidied = spool.Tidy(); !tidied) report = FailureReport(tidied.error());
  }
  if (const auto counts = spool.Counts()) report.spool = *counts;
  return report;
}

}  // namespace

Status RunSyncHelper() { return RunAsHelper("sync", Sync); }

}  // namespace jankbox::uploader
