// The spool's database file: its schema, its lock, and recovery from corruption.
//
// A process opens the file for one short piece of work at a time, under a lock, and never across a network
// call. No reader can therefore keep the WAL from being reset, and the file can be replaced or removed with
// no connection left on it. The lock's holder may be killed at any point.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/result.h"
#include "base/sqlite/database.h"

namespace jankbox::uploader {

// The counter of delivered bundles. Every other counter is a reason for loss.
inline constexpr std::string_view kUploadedCounter = "uploaded";
Status AddToCounter(sqlite::Database& database, std::string_view name, uint64_t amount);

class SpoolFile {
 public:
  enum class Access {
    kInspect,  // Corruption is an error, and the file stays as it is.
    kRepair,   // A corrupt file is renamed, and the work is done again on a new one.
    kCreate,   // Like kRepair, but also creates a missing spool. The others then skip the work.
  };
  using Work = std::function<Status(sqlite::Database&)>;

  explicit SpoolFile(const std::string& state_dir);

  Status Use(Access access, const Work& work) const;
  // Removes the database, its WAL and the corrupt copy.
  Status Remove() const;

  Result<uint64_t> FreeDiskBytes() const;
  const std::string& folder() const { return folder_; }

  // The corrupt copy is the last corrupt database, kept as spool.db.corrupt. Call these from inside Use.
  uint64_t CorruptCopyBytes() const;
  Status RemoveCorruptCopy() const;

 private:
  Result<bool> Exists() const;
  bool HasContent() const;
  Status OpenAndRun(const Work& work) const;
  // `bundle_count` is counted as lost if the corrupt file cannot tell how many bundles it held.
  Status Replace(uint64_t bundle_count) const;

  std::string folder_;
  std::string path_;
  std::string corrupt_copy_path_;
};

}  // namespace jankbox::uploader
