// Which objects of the store the catalog names. Backups copy those, and the sweep removes the rest. The
// chunks of unfinished uploads are not among them: ingest looks after those.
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

// Removes the objects that were written before the wall time `before` and that nothing names, such as those
// of a server that was killed. Returns the size of each.
Result<Volume> SweepOrphans(Catalog& catalog, Store& store, Nanos before);

// Its SHA-256, in hex.
Result<std::string> HashOf(const bundle::ByteSource& source);
// Passes all of `source` to `append`. Fails with EBADMSG unless it has the hash, which is in hex.
Status CopyChecked(const bundle::ByteSource& source, const std::string& sha256,
                   const std::function<Status(std::string_view)>& append);
// Reads it from one store and commits it to the other, if it has its hash.
Status CopyObject(Store& from, Store& to, const ObjectRef& object);
// Whether an error of Store::Read or CopyChecked means that the content is missing or damaged.
bool IsMissingOrDamaged(const Error& error);

}  // namespace jankbox::backend
