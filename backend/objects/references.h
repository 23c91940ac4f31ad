// Finds which objects of the store the catalog refers to, and copies objects while checking their hashes.
// Backups copy the referenced objects, and the sweep removes the rest. The chunks of unfinished uploads are
// not included, since ingest manages those.
#pragma once

#include <string>
#include <vector>

#include "backend/catalog/tables/retention.h"
#include "backend/objects/store.h"

namespace jankbox::backend {

struct ObjectRef {
  std::string key;
  std::string sha256;
};

Result<std::vector<ObjectRef>> ReferencedObjects(Catalog& catalog);
Result<bool> IsReferenced(Catalog& catalog, const std::string& key);

// Removes the unreferenced objects that were written before the wall time `before`, such as those that a
// killed server left. Returns their count and total size.
Result<Volume> SweepOrphans(Catalog& catalog, Store& store, Nanos before);

// Returns the SHA-256 in hex.
Result<std::string> HashOf(const bundle::ByteSource& source);
// Passes all of `source` to `append`. Fails with EBADMSG unless it has the hash, which is in hex.
Status CopyChecked(const bundle::ByteSource& source, const std::string& sha256,
                   const std::function<Status(std::string_view)>& append);
// Copies the object to the other store, and commits it only if it still has its hash.
Status CopyObject(Store& from, Store& to, const ObjectRef& object);
// Whether an error of Store::Read or CopyChecked means that the content is missing or damaged.
bool IsMissingOrDamaged(const Error& error);

}  // namespace jankbox::backend
