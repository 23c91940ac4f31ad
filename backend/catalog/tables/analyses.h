// The result of analyzing each bundle. A row is never changed: analyzing a bundle again replaces its row with
// one of a new serial number, which is how readers notice. A bundle with no row has a job.
#pragma once

#include <string>

#include "backend/catalog/catalog.h"

namespace jankbox::backend {

extern const char* const kAnalysisTables;

struct Analysis {
  int64_t bundle = 0;
  int analyzer_version = 0;
  std::string digest;  // A fleet::Digest, from wire::Encode.
};

Status SaveAnalysis(Catalog& catalog, const Analysis& analysis);

// Records `event`, and returns true only the first time in the catalog's life that it is recorded.
Result<bool> RecordFirstTime(Catalog& catalog, const std::string& event);

}  // namespace jankbox::backend
