#pragma once

#include <cstdint>
#include <unordered_map>

#include "analysis/longest.h"
#include "analysis/overview.h"
#include "bundle/reader.h"

namespace jankbox::analysis {

// Finds a bundle's slowest block requests. Give it every table, in any order; it reads those it needs.
class RequestScan {
 public:
  Status Read(bundle::Table& table);
  RequestOverview Finish(const bundle::Manifest& manifest) &&;

 private:
  Status ReadRequests(bundle::Table& table, bool in_flight);
  Status ReadErrors(bundle::Table& table);

  RequestOverview overview_;
  Longest<SlowRequest> slowest_;
  std::unordered_map<uint64_t, uint16_t> errors_;  // By request id.
};

}  // namespace jankbox::analysis
