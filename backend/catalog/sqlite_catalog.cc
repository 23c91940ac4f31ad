// One connection writes, under a mutex. Each query outside a transaction borrows a reading connection,
// which in WAL mode runs beside the writer.
#include <boost/algorithm/string/replace.hpp>
#include <mutex>

#include "backend/catalog/catalog.h"
#include "backend/catalog/thread_connections.h"
#include "base/sqlite/database.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

std::string WithSqliteTypes(std::string script) {
  boost::replace_all(script, "{SERIAL_KEY}", "INTEGER PRIMARY KEY AUTOINCREMENT");
  boost::replace_all(script, "{BYTES}", "BLOB");
  return script;
}

std::vector<sqlite::Value> Borrowed(const SqlValues& values) {
  std::vector<sqlite::Value> borrowed;
  borrowed.reserve(values.size());
  for (const SqlValue& value : values) {
    std::visit(
        [&]<class T>(const T& held) {
          if constexpr (std::is_same_v<T, SqlBytes>) {
            borrowed.emplace_back(sqlite::Blob{held.bytes});
          } else {
            borrowed.emplace_back(held);
          }
        },
        value.held);
  }
  return borrowed;
}

bool OnlyReads(std::string_view query) {
  const std::string start = Lowercase(Trim(query).substr(0, 6));
  return start == "select" || start.starts_with("with");
}

class SqliteRow : public SqlRow {
 public:
  explicit SqliteRow(const sqlite::Row& row) : row_(row) {}
  bool IsNull(int column) const override { return row_.IsNull(column); }
  int64_t Int(int column) const override { return row_.Int(column); }
  double Real(int column) const override { return row_.Real(column); }
  std::string Text(int column) const override { return row_.Text(column); }

 private:
  const sqlite::Row& row_;
};

class SqliteCatalog : public Catalog {
 public:
  SqliteCatalog(std::string path, sqlite::Database writer)
      : path_(std::move(path)), writer_(std::move(writer)) {}

  Result<int64_t> Run(std::string_view statement, const SqlValues& values) override {
    int64_t changed = 0;
    JB_TRY(WithWriter([&](sqlite::Database& database) -> Status {
      JB_TRY(database.ForEach(statement, Borrowed(values), [](const sqlite::Row&) {}));
      changed = database.Changes();
      return {};
    }));
    return changed;
  }

  Status ForEach(std::string_view query, const SqlValues& values,
                 const std::function<void(const SqlRow&)>& visit) override {
    const Use use = [&](sqlite::Database& database) {
      return database.ForEach(query, Borrowed(values),
                              [&](const sqlite::Row& row) { visit(SqliteRow(row)); });
    };
    return OnlyReads(query) ? WithReader(use) : WithWriter(use);
  }

  Status Transact(const std::function<Status()>& work) override {
    if (held_.OfThisThread() != nullptr) return work();
    return WithWriter([&](sqlite::Database& database) {
      return database.Transact([&] { return held_.RunWith(work, database); });
    });
  }

  Status Snapshot(const std::function<Status()>& work) override {
    if (held_.OfThisThread() != nullptr) return work();
    return WithReader([&](sqlite::Database& database) -> Status {
      JB_TRY(database.RunScript("BEGIN"));
      Status done = held_.RunWith(work, database);
      // The rollback fails only when an error has already ended the transaction.
      (void)database.RunScript("ROLLBACK");
      return done;
    });
  }

  // SQLite overwrites a row when it deletes it, but the write-ahead log still has the page as it was.
  Status EraseDeletedRows() override {
    const int64_t busy = JB_TRY(Number("PRAGMA wal_checkpoint(TRUNCATE)"));
    if (busy == 0) return {};
    return Fail("a long query keeps the deleted rows in {}-wal; restart the server to erase them", path_);
  }

 private:
  using Use = std::function<Status(sqlite::Database&)>;

  Status WithWriter(const Use& use) {
    if (sqlite::Database* held = held_.OfThisThread()) return use(*held);
    const std::lock_guard lock(writer_mutex_);
    return use(writer_);
  }

  Status WithReader(const Use& use) {
    if (sqlite::Database* held = held_.OfThisThread()) return use(*held);
    sqlite::Database reader = JB_TRY(TakeReader());
    Status done = use(reader);
    const std::lock_guard lock(mutex_);
    idle_readers_.push_back(std::move(reader));
    return done;
  }

  Result<sqlite::Database> TakeReader() {
    if (const std::lock_guard lock(mutex_); !idle_readers_.empty()) {
      sqlite::Database reader = std::move(idle_readers_.back());
      idle_readers_.pop_back();
      return reader;
    }
    sqlite::Database reader = JB_TRY(sqlite::Database::Open(path_));
    JB_TRY(reader.RunScript("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY"));
    return reader;
  }

  const std::string path_;
  std::mutex writer_mutex_;
  sqlite::Database writer_;
  ThreadConnections<sqlite::Database> held_;
  std::mutex mutex_;  // Guards idle_readers_.
  std::vector<sqlite::Database> idle_readers_;
};

}  // namespace

Result<std::unique_ptr<Catalog>> OpenSqliteCatalog(const std::string& path, const Migrations& migrations) {
  std::vector<std::string> scripts(migrations.size());
  std::vector<const char*> steps(migrations.size());
  for (size_t i = 0; i < migrations.size(); ++i) {
    scripts[i] = WithSqliteTypes(migrations[i]);
    steps[i] = scripts[i].c_str();
  }
  sqlite::Database writer = JB_TRY(sqlite::Database::Open(path));
  JB_TRY(writer.Migrate(steps));
  // A copied catalog has the schema, but has lost the journal mode.
  JB_TRY(writer.RunScript("PRAGMA journal_mode = WAL"));
  // A deleted device must leave no trace in free pages, and a long read must not leave a huge WAL behind.
  JB_TRY(writer.RunScript("PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216"));
  return std::make_unique<SqliteCatalog>(path, std::move(writer));
}

}  // namespace jankbox::backend
