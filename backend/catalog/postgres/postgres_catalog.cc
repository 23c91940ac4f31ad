// Each call outside a transaction borrows a connection, so there are never more than threads at work.
#include "backend/catalog/postgres/postgres_catalog.h"

#include <mutex>

#include "backend/catalog/engine_parts.h"
#include "backend/catalog/postgres/schema.h"

namespace jankbox::backend {
namespace {

// After so many conflicts a transaction runs with no other beside it, so that a long one cannot starve.
constexpr int kTriesBesideOthers = 3;
// Even then it can lose to statements outside transactions.
constexpr int kMostTries = 20;

// LOCK takes no snapshot, so one that has waited sees all that it waited for. The timeout frees the locks of
// a server that hangs.
std::string BeginWriting(bool alone) {
  return Format(
      "BEGIN ISOLATION LEVEL SERIALIZABLE; SET LOCAL idle_in_transaction_session_timeout = '1min'; "
      "LOCK TABLE {} IN {} MODE",
      kCatalogMarkTable, alone ? "EXCLUSIVE" : "ROW SHARE");
}

class PostgresCatalog : public Catalog {
 public:
  PostgresCatalog(std::string url, PostgresConnection first) : url_(std::move(url)) {
    idle_.push_back(std::move(first));
  }

  Result<int64_t> Run(std::string_view statement, const SqlValues& values) override {
    return Execute(statement, values, [](const SqlRow&) {});
  }

  Status ForEach(std::string_view query, const SqlValues& values,
                 const std::function<void(const SqlRow&)>& visit) override {
    JB_TRY(Execute(query, values, visit));
    return {};
  }

  Status Transact(const std::function<Status()>& work) override {
    if (held_.OfThisThread() != nullptr) return work();
    return WithConnection([&](PostgresConnection& connection) {
      for (int tries = 1;; ++tries) {
        Status done = Enclose(connection, BeginWriting(tries > kTriesBesideOthers), work);
        if (!connection.TakeConflict() || done || tries == kMostTries) return done;
      }
    });
  }

  Status Snapshot(const std::function<Status()>& work) override {
    if (held_.OfThisThread() != nullptr) return work();
    return WithConnection([&](PostgresConnection& connection) -> Status {
      JB_TRY(connection.RunScript("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"));
      Status done = held_.During(work, connection);
      // If it fails, the connection is not used again.
      (void)connection.RunScript("ROLLBACK");
      return done;
    });
  }

 private:
  Result<int64_t> Execute(std::string_view statement, const SqlValues& values,
                          const PostgresConnection::Visit& visit) {
    if (PostgresConnection* held = held_.OfThisThread()) return held->Execute(statement, values, visit);
    int64_t changed = 0;
    JB_TRY(WithConnection([&](PostgresConnection& connection) -> Status {
      bool visited = false;
      for (int tries = 1;; ++tries) {
        const Result<int64_t> done = connection.Execute(statement, values, [&](const SqlRow& row) {
          visited = true;
          visit(row);
        });
        if (connection.TakeConflict() && !visited && tries < kMostTries) continue;
        changed = JB_TRY(done);
        return {};
      }
    }));
    return changed;
  }

  Status Enclose(PostgresConnection& connection, const std::string& begin,
                 const std::function<Status()>& work) {
    Status done = connection.RunScript(begin);
    if (done) done = held_.During(work, connection);
    if (done) done = connection.Commit();
    if (!done) (void)connection.RunScript("ROLLBACK");
    return done;
  }

  Status WithConnection(const std::function<Status(PostgresConnection&)>& use) {
    PostgresConnection connection = JB_TRY(Borrow());
    Status done = use(connection);
    if (!connection.IsIdle()) return done;
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(connection));
    return done;
  }

  Result<PostgresConnection> Borrow() {
    for (const std::lock_guard lock(mutex_); !idle_.empty();) {
      PostgresConnection connection = std::move(idle_.back());
      idle_.pop_back();
      if (connection.IsIdle()) return connection;
    }
    return PostgresConnection::Open(url_);
  }

  const std::string url_;
  HeldConnections<PostgresConnection> held_;
  std::mutex mutex_;  // For the next.
  std::vector<PostgresConnection> idle_;
};

}  // namespace

Result<std::unique_ptr<Catalog>> OpenPostgresCatalog(const std::string& url, const Owner& owner,
                                                     const Migrations& migrations) {
  JB_TRY(CheckPostgresUrl(url));
  PostgresConnection first = JB_TRY(PostgresConnection::Open(url));
  JB_TRY(PreparePostgresSchema(first, owner, migrations));
  return std::make_unique<PostgresCatalog>(url, std::move(first));
}

}  // namespace jankbox::backend
