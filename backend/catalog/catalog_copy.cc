#include "backend/catalog/catalog_copy.h"

#include "base/text.h"
#include "base/units.h"

namespace jankbox::backend {
namespace {

// Both engines take many more parameters than this.
constexpr size_t kValuesInBatch = 2000;
constexpr size_t kBytesInBatch = 4 * kMiB;

struct TableShape {
  std::string name;
  std::vector<std::string> columns;
  std::vector<std::string> types;  // As SQLite names them.
  std::string serial_key;          // Empty if it has none.
};

// Returns the tables in the order of their creation, so each comes after the tables that it refers to.
Result<std::vector<TableShape>> TableShapes(Catalog& sqlite) {
  std::vector<TableShape> tables;
  JB_TRY(
      sqlite.ForEach("SELECT t.name, c.name, c.type FROM sqlite_schema AS t, pragma_table_info(t.name) AS c "
                     "WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' ORDER BY t.rowid, c.cid",
                     {}, [&](const SqlRow& row) {
                       if (tables.empty() || tables.back().name != row.Text(0))
                         tables.push_back({row.Text(0)});
                       tables.back().columns.push_back(row.Text(1));
                       tables.back().types.push_back(row.Text(2));
                       if (row.Text(2) == "INTEGER") tables.back().serial_key = row.Text(1);
                     }));
  return tables;
}

SqlValue ValueAt(const SqlRow& row, int column, const std::string& type) {
  if (row.IsNull(column)) return std::optional<int64_t>();
  if (type == "TEXT") return row.Text(column);
  if (type == "BLOB") return SqlBytes{row.Text(column)};
  return type == "DOUBLE PRECISION" ? SqlValue(row.Real(column)) : SqlValue(row.Int(column));
}

size_t BytesOf(const SqlValue& value) {
  if (const auto* text = std::get_if<std::string>(&value.held)) return text->size();
  const auto* raw = std::get_if<SqlBytes>(&value.held);
  return raw != nullptr ? raw->bytes.size() : sizeof(int64_t);
}

Status InsertRows(Catalog& to, const TableShape& table, const SqlValues& values) {
  if (values.empty()) return {};
  const std::string row = Format("({})", Join(std::vector<std::string>(table.columns.size(), "?"), ", "));
  const std::vector<std::string> rows(values.size() / table.columns.size(), row);
  return to.Change(
      Format("INSERT INTO {} ({}) VALUES {}", table.name, Join(table.columns, ", "), Join(rows, ", ")),
      values);
}

Result<int64_t> CopyTable(Catalog& from, Catalog& to, const TableShape& table) {
  SqlValues batch;
  size_t bytes = 0;
  int64_t rows = 0;
  Status inserted;
  JB_TRY(from.ForEach(Format("SELECT {} FROM {}", Join(table.columns, ", "), table.name), {},
                      [&](const SqlRow& row) {
                        if (!inserted) return;
                        ++rows;
                        for (size_t column = 0; column < table.types.size(); ++column) {
                          batch.push_back(ValueAt(row, static_cast<int>(column), table.types[column]));
                          bytes += BytesOf(batch.back());
                        }
                        if (batch.size() < kValuesInBatch && bytes < kBytesInBatch) return;
                        inserted = InsertRows(to, table, std::exchange(batch, {}));
                        bytes = 0;
                      }));
  JB_TRY(inserted);
  JB_TRY(InsertRows(to, table, batch));
  const int64_t arrived = JB_TRY(to.Number("SELECT COUNT(*) FROM " + table.name));
  if (arrived != rows)
    return Fail("the table {} has {} rows, but its copy has {}", table.name, rows, arrived);
  return rows;
}

Result<int64_t> CopyTables(Catalog& from, Catalog& to, const std::vector<TableShape>& tables,
                           const std::function<Status(const TableShape&)>& copy_last_key) {
  int64_t rows = 0;
  JB_TRY(from.Snapshot([&] {
    return to.Transact([&]() -> Status {
      rows = 0;
      for (auto table = tables.rbegin(); table != tables.rend(); ++table)
        JB_TRY(to.Change("DELETE FROM " + table->name));
      for (const TableShape& table : tables) {
        rows += JB_TRY(CopyTable(from, to, table));
        if (!table.serial_key.empty()) JB_TRY(copy_last_key(table));
      }
      return {};
    });
  }));
  return rows;
}

}  // namespace

Result<int64_t> CopyCatalogFromSqlite(Catalog& sqlite, Catalog& postgres) {
  return CopyTables(sqlite, postgres, JB_TRY(TableShapes(sqlite)), [&](const TableShape& table) -> Status {
    const int64_t last =
        JB_TRY(sqlite.Number("SELECT seq FROM sqlite_sequence WHERE name = ?", {table.name}));
    return postgres.Change("SELECT setval(pg_get_serial_sequence(?, ?), ?, false)",
                           {table.name, table.serial_key, last + 1});
  });
}

Result<int64_t> CopyCatalogToSqlite(Catalog& postgres, Catalog& sqlite) {
  return CopyTables(postgres, sqlite, JB_TRY(TableShapes(sqlite)), [&](const TableShape& table) -> Status {
    const std::string sequence =
        JB_TRY(postgres.SelectOne("SELECT pg_get_serial_sequence(?, ?)", {table.name, table.serial_key},
                                  [](const SqlRow& row) { return row.Text(0); }))
            .value_or("");
    const int64_t last = JB_TRY(postgres.Number(
        "SELECT CASE WHEN is_called THEN last_value ELSE last_value - 1 END FROM " + sequence));
    JB_TRY(sqlite.Change("DELETE FROM sqlite_sequence WHERE name = ?", {table.name}));
    return sqlite.Change("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", {table.name, last});
  });
}

}  // namespace jankbox::backend
