#include "backend/catalog/tables/audit.h"

#include "base/text.h"

namespace jankbox::backend {

const char* const kAuditTables = R"(
  CREATE TABLE audit_log (
    sequence {SERIAL_KEY},
    actor TEXT NOT NULL,
    at_ns BIGINT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL))";

Status RecordAction(Catalog& catalog, const Actor& actor, const std::string& action,
                    const std::string& subject, const std::string& detail) {
  return catalog.Change(
      "INSERT INTO audit_log (actor, at_ns, action, subject, detail) VALUES (?, ?, ?, ?, ?)",
      {ValidUtf8(actor.name), actor.now, action, ValidUtf8(subject), ValidUtf8(detail)});
}

Result<std::vector<AuditEntry>> ListActions(Catalog& catalog, int64_t before, size_t limit) {
  return catalog.Select(
      "SELECT sequence, actor, at_ns, action, subject, detail FROM audit_log WHERE sequence < ? "
      "ORDER BY sequence DESC LIMIT ?",
      {before == 0 ? INT64_MAX : before, limit}, [](const SqlRow& row) {
        return AuditEntry{row.Int(0), {row.Text(1), row.Int(2)}, row.Text(3), row.Text(4), row.Text(5)};
      });
}

}  // namespace jankbox::backend
