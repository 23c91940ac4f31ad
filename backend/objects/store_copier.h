// Copies an installation's objects to another store, in passes. An object counts as copied once it has been
// read back from there with its hash. A journal lists those, so that a later pass, even by another process,
// copies only what is new. Nothing in the source is changed.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "backend/objects/references.h"
#include "base/clock.h"
#include "base/fd.h"

namespace jankbox::backend {

class StoreCopier {
 public:
  StoreCopier(Store& from, Store& to) : from_(from), to_(to) {}

  // Reads the journal, or starts one if it is missing or is about another target.
  Status Resume(const std::string& journal_path, const std::string& target_name);

  // Returns the objects that the source has lost or damaged, with the reasons. Beside a running server, one
  // may simply have been removed since it was listed.
  Result<std::map<std::string, std::string>> Copy(const std::vector<ObjectRef>& objects);
  // Removes what an earlier pass copied and is not among `objects`, such as the bundles of a deleted device.
  Status RemoveAllBut(const std::vector<ObjectRef>& objects);

  // How many objects this process has copied.
  uint64_t copied() const { return copied_; }

 private:
  struct Copied {
    std::string sha256;
    uint64_t size = 0;
  };

  Status ForgetWhatIsGone();
  Status CopyOne(const ObjectRef& object);

  Store& from_;
  Store& to_;
  std::mutex mutex_;  // Guards the members below during Copy.
  Fd journal_;
  std::map<std::string, Copied> done_;
  uint64_t copied_ = 0;
  Nanos last_progress_ = MonoNow();
};

// Returns ReferencedObjects and the chunks of unfinished uploads. The catalog has no hashes of chunks, so
// this reads each chunk.
Result<std::vector<ObjectRef>> ObjectsWithChunks(Catalog& catalog, Store& store);

}  // namespace jankbox::backend
