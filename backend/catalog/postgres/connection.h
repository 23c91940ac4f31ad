// One connection to PostgreSQL, for one thread at a time. No message holds a password or a row's values.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "backend/catalog/catalog.h"

struct pg_conn;
struct pg_result;

namespace jankbox::backend {

// Accepts a libpq URL that names its server and has no secret in it. Errors never quote it.
Status CheckPostgresUrl(const std::string& url);

// Turns ? and ?N into $N, outside quotes.
std::string WithPostgresParameters(std::string_view statement);

class PostgresConnection {
 public:
  using Visit = std::function<void(const SqlRow&)>;

  static Result<PostgresConnection> Open(const std::string& url);

  // Returns how many rows it changed. Rows arrive one by one, so a large result takes no memory.
  Result<int64_t> Execute(std::string_view statement, const SqlValues& values, const Visit& visit);
  // Statements without parameters. The server may stay silent for `patience`.
  Status RunScript(const std::string& statements, Nanos timeout = kDefaultTimeout);
  // Fails if the transaction was rolled back instead.
  Status Commit();

  // Whether, since the last call, a statement has lost to another transaction and was undone.
  bool TakeConflict() { return std::exchange(conflicted_, false); }
  // Outside any transaction, and with no sign that the server has gone.
  bool IsIdle() const;
  // Such as "the catalog db:5432/fleet".
  const std::string& name() const { return name_; }

 private:
  static constexpr Nanos kDefaultTimeout = 5 * kMinute;

  explicit PostgresConnection(pg_conn* handle);

  Result<int64_t> Collect(const Visit& visit, Nanos timeout);
  Status AwaitResult(Nanos timeout);
  Error ErrorOf(const pg_result* result);
  Error Drop(std::string_view cause);

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;  // Null once it is lost.
  std::string name_;
  bool conflicted_ = false;
};

}  // namespace jankbox::backend
