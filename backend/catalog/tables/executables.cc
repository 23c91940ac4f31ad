#include "backend/catalog/tables/executables.h"

namespace jankbox::backend {

const char* const kExecutableTables = R"(
  CREATE TABLE executables (
    build_id TEXT NOT NULL,
    role TEXT NOT NULL,
    name TEXT NOT NULL,
    store_key TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    size BIGINT NOT NULL,
    added_ns BIGINT NOT NULL,
    PRIMARY KEY (build_id, role, name));
  CREATE INDEX executables_by_key ON executables (store_key))";

namespace {

constexpr std::string_view kExecutableColumns = "build_id, role, name, store_key, sha256, size, added_ns";

Result<std::vector<RegisteredFile>> SelectRegisteredFiles(Catalog& catalog, std::string_view where,
                                                          const SqlValues& values) {
  return catalog.Select(
      Format("SELECT {} FROM executables {} ORDER BY build_id, role, name", kExecutableColumns, where),
      values, [](const SqlRow& row) {
        return RegisteredFile{row.Text(0), row.Text(1), row.Text(2), row.Text(3),
                              row.Text(4), row.Size(5), row.Int(6)};
      });
}

}  // namespace

Status AddRegisteredFile(Catalog& catalog, const RegisteredFile& file) {
  return catalog.Change(
      Format("INSERT INTO executables ({}) VALUES (?, ?, ?, ?, ?, ?, ?)", kExecutableColumns),
      {file.build_id, file.role, file.name, file.key, file.sha256, file.size, file.added});
}

Status RemoveBuild(Catalog& catalog, const std::string& build_id) {
  return catalog.Change("DELETE FROM executables WHERE build_id = ?", {build_id});
}

Result<std::vector<RegisteredFile>> FilesOfBuild(Catalog& catalog, const std::string& build_id) {
  return SelectRegisteredFiles(catalog, "WHERE build_id = ?", {build_id});
}

Result<std::vector<RegisteredFile>> ListRegisteredFiles(Catalog& catalog) {
  return SelectRegisteredFiles(catalog, "", {});
}

}  // namespace jankbox::backend
