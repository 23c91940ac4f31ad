// The audit log: what operators changed, by command or through the API. Nothing edits an entry, and only
// retention removes one.
#pragma once

#include <string>
#include <vector>

#include "backend/catalog/catalog.h"

namespace jankbox::backend {

extern const char* const kAuditTables;

// Who acts, and at what wall time.
struct Actor {
  std::string name;
  Nanos now = 0;
};

struct AuditEntry {
  int64_t sequence = 0;
  Actor actor;
  std::string action;   // Such as "device.revoke".
  std::string subject;  // The id of the device, token or build that was acted on, if any.
  std::string detail;
};

// Call this in the transaction that makes the change. No argument may hold a secret.
Status RecordAction(Catalog& catalog, const Actor& actor, const std::string& action,
                    const std::string& subject, const std::string& detail = "");

// Lists the entries below the sequence number `before`, newest first. Zero starts at the newest entry.
Result<std::vector<AuditEntry>> ListActions(Catalog& catalog, int64_t before, size_t limit);

}  // namespace jankbox::backend
