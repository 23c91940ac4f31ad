// A database in memory. It is not a sqlite::Database, which is a durable file that runs trusted statements
// whose columns the caller knows.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text.h"

namespace jankbox::sql {

using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

class Connection {
 public:
  static Result<Connection> Open() {
    sqlite3* handle = nullptr;
    const int opened =
        sqlite3_open_v2(":memory:", &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    Connection connection(handle);
    if (opened != SQLITE_OK) return connection.LastError();
    // Sorting would otherwise spill real names into temporary files.
    JB_TRY(connection.Run("PRAGMA temp_store = MEMORY; PRAGMA journal_mode = OFF"));
    return connection;
  }

  sqlite3* handle() const { return handle_.get(); }
  Error LastError() const { return {Printable(sqlite3_errmsg(handle()))}; }

  Status Run(const std::string& statements) const {
    if (sqlite3_exec(handle(), statements.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
      return LastError();
    return {};
  }

  // Takes the first statement off `text`. It is null if only comments and white space were left.
  Result<Statement> PrepareFirst(std::string_view& text) const {
    sqlite3_stmt* statement = nullptr;
    const char* rest = nullptr;
    if (sqlite3_prepare_v2(handle(), text.data(), static_cast<int>(text.size()), &statement, &rest) !=
        SQLITE_OK) {
      return LastError();
    }
    text.remove_prefix(rest - text.data());
    return Statement(statement, sqlite3_finalize);
  }

 private:
  explicit Connection(sqlite3* handle) : handle_(handle, sqlite3_close) {}

  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace jankbox::sql
