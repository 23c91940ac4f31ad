#include "backend/catalog/postgres/schema.h"

#include "backend/catalog/engine_parts.h"

namespace jankbox::backend {
namespace {

// Text is ordered by its bytes, as in SQLite, whatever the database's locale.
std::string WithPostgresTypes(std::string script) {
  script = WithEachReplaced(std::move(script), " TEXT", " TEXT COLLATE \"C\"");
  script = WithEachReplaced(std::move(script), "{SERIAL_KEY}", "BIGSERIAL PRIMARY KEY");
  return WithEachReplaced(std::move(script), "{BYTES}", "BYTEA");
}

Result<bool> HasMark(PostgresConnection& connection) {
  bool found = false;
  JB_TRY(connection.Execute("SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = ?",
                            {kCatalogMarkTable}, [&](const SqlRow&) { found = true; }));
  return found;
}

Status MakeMark(PostgresConnection& connection, const Owner& owner) {
  if (!owner.may_claim) {
    return Fail("{} holds no installation; check its URL, or restore it from a backup", connection.name());
  }
  JB_TRY(connection.RunScript(
      Format("CREATE TABLE {} (installation TEXT NOT NULL, version BIGINT NOT NULL)", kCatalogMarkTable)));
  JB_TRY(connection.Execute(Format("INSERT INTO {} VALUES (?, 0)", kCatalogMarkTable), {owner.installation},
                            [](const SqlRow&) {}));
  return {};
}

Result<size_t> CheckedVersion(PostgresConnection& connection, const Owner& owner, size_t newest) {
  std::string installation;
  size_t version = 0;
  JB_TRY(connection.Execute(Format("SELECT installation, version FROM {}", kCatalogMarkTable), {},
                            [&](const SqlRow& row) {
                              installation = row.Text(0);
                              version = row.Size(1);
                            }));
  if (installation != owner.installation) {
    return Fail("{} belongs to another installation; use a copy of that one's --data, or an empty database",
                connection.name());
  }
  if (version <= newest) return version;
  return Error{Format("{} has schema {}, and this version of jankbox knows only up to {}; upgrade jankbox",
                      connection.name(), version, newest),
               ENOTSUP};
}

}  // namespace

// After an error the caller closes the connection, which undoes the transaction.
Status PreparePostgresSchema(PostgresConnection& connection, const Owner& owner,
                             const Migrations& migrations) {
  const size_t newest = migrations.size();
  const bool marked = JB_TRY(HasMark(connection));
  if (marked && JB_TRY(CheckedVersion(connection, owner, newest)) == newest) return {};
  JB_TRY(connection.RunScript("BEGIN ISOLATION LEVEL READ COMMITTED"));
  if (!marked) JB_TRY(MakeMark(connection, owner));
  JB_TRY(connection.RunScript(Format("LOCK TABLE {} IN EXCLUSIVE MODE", kCatalogMarkTable), kDay));
  // Read again, since another server may have got here first.
  for (size_t version = JB_TRY(CheckedVersion(connection, owner, newest)); version < newest; ++version)
    JB_TRY(connection.RunScript(WithPostgresTypes(migrations[version]), kDay));
  JB_TRY(connection.RunScript(Format("UPDATE {} SET version = {}", kCatalogMarkTable, newest)));
  return connection.Commit();
}

}  // namespace jankbox::backend
