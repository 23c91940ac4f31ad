#include "backend/catalog/catalog.h"

namespace jankbox::backend {

Status Catalog::Change(std::string_view statement, const SqlValues& values) {
  JB_TRY(Run(statement, values));
  return {};
}

Result<int64_t> Catalog::Number(std::string_view query, const SqlValues& values) {
  int64_t number = 0;
  JB_TRY(ForEach(query, values, [&](const SqlRow& row) { number = row.Int(0); }));
  return number;
}

}  // namespace jankbox::backend
