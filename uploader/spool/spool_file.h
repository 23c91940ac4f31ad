// The spool's database file: its schema, who may have it open, and what happens when it is corrupt.
//
// A process opens it for one short piece of work at a time, under a lock, and never across a network call.
// So no reader can keep the WAL from being reset, and the file can be replaced or removed with no
// connection left on it. The lock's holder may be killed at any point.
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
    kRepair,   // A corrupt file is set aside, and the work is done again on a new one.
    kCreate,   // The same; and only this one runs the work when there is no spool yet.
  };
  using Work = std::function<Status(sqlite::Database&)>;

  explicit SpoolFile(const std::string& state_dir);

  Status Use(Access access, const Work& work) const;
  // Removes the database, its WAL and the file set aside.
  Status Remove() const;

  Result<uint64_t> FreeDiskBytes() const;
  const std::string& folder() const { return folder_; }

  // The corrupt file that was last set aside. Call these from inside Use.
  uint64_t SetAsideBytes() const;
  Status RemoveSetAside() const;

 private:
  Result<bool> Exists() const;
  bool HasContent() const;
  Status OpenAndRun(const Work& work) const;
  // `tally` stands in for the number of bundles, where the file no longer gives it.
  Status Replace(uint64_t tally) const;

  std::string folder_;
  std::string path_;
  std::string set_aside_path_;
};

}  // namespace jankbox::uploader
