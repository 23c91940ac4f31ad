// A thin owner of one SQLite connection. One thread uses it at a time.
//
// Errors name the file, and carry an errno that callers can act on: kCorrupt, ENOSPC, EBUSY, EACCES, and
// ENOTSUP for a schema from a newer version.
#pragma once

#include <cerrno>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace jankbox::sqlite {

inline constexpr int kCorrupt = EUCLEAN;

struct Blob {
  std::string_view bytes;
};

// The argument for one '?'. It borrows text and blobs.
struct Value {
  template <class T>
  requires std::is_integral_v<T> Value(T number) : held(static_cast<int64_t>(number)) {}
  Value(std::string_view text) : held(text) {}
  Value(const std::string& text) : held(std::string_view(text)) {}
  Value(Blob blob) : held(blob) {}
  Value(double number) : held(number) {}
  Value(std::monostate null) : held(null) {}

  std::variant<int64_t, std::string_view, Blob, double, std::monostate> held;
};
using Values = std::initializer_list<Value>;

// One row of a result. It is valid only during the callback that receives it.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
  bool IsNull(int column) const;
  int64_t Int(int column) const;
  double Real(int column) const;
  uint64_t Size(int column) const { return static_cast<uint64_t>(Int(column)); }
  std::string Text(int column) const;  // Also a blob's bytes.

 private:
  sqlite3_stmt* statement_;
};

class Database {
 public:
  // Makes the file, with mode 0600, if it is missing.
  static Result<Database> Open(const std::string& path);

  // Call it before any query. Sets WAL mode, incremental vacuum and a sync at each commit, and brings the
  // schema up to date: steps[N] takes it from version N to N + 1. A newer schema is refused untouched.
  Status Migrate(std::span<const char* const> steps);

  Status RunScript(const std::string& statements);
  // Returns how many rows it changed.
  Result<int64_t> Run(std::string_view statement, Values values = {});
  int64_t Changes() const;  // The same count, for the last statement.
  Status ForEach(std::string_view query, std::span<const Value> values,
                 const std::function<void(const Row&)>& visit);
  Status ForEach(std::string_view query, Values values, const std::function<void(const Row&)>& visit) {
    return ForEach(query, std::span(values.begin(), values.size()), visit);
  }
  // The first column of the query's one row; zero when there is none.
  Result<int64_t> Number(std::string_view query, Values values = {});

  template <class T>
  Result<std::vector<T>> Select(std::string_view query, Values values, T (*read)(const Row&)) {
    std::vector<T> items;
    JB_TRY(ForEach(query, values, [&](const Row& row) { items.push_back(read(row)); }));
    return items;
  }

  // Commits what `work` did, or none of it if it fails.
  Status Transact(const std::function<Status()>& work);

 private:
  Database(std::string path, sqlite3* handle);
  Error LastError() const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

}  // namespace jankbox::sqlite
