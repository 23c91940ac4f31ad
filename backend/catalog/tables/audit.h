// What operators changed, by command or through the API. Nothing edits or removes an entry.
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
  std::string subject;  // The id of what it was done to, if anything.
  std::string detail;
};

// Call it in the transaction that makes the change. Pass no secret.
Status RecordAction(Catalog& catalog, const Actor& actor, const std::string& action,
                    const std::string& subject, const std::string& detail = "");

// Newest first, from below the sequence number `before`, or from the newest if that is zero.
Result<std::vector<AuditEntry>> ListActions(Catalog& catalog, int64_t before, size_t limit);

}  // namespace jankbox::backend
