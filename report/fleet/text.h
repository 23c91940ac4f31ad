// For a terminal. Names may be any bytes.
#pragma once

#include <string>

#include "analysis/fleet/batch.h"
#include "analysis/fleet/bundle_list.h"
#include "analysis/fleet/compare.h"

namespace jankbox::fleet {

// Such as "disk_busy (backup) in player at save_state". It is not made Printable.
std::string Title(const analysis::GroupName& name);

std::string GroupsText(const Paged<Group>& groups);
std::string BundlesText(const Paged<ListedBundle>& bundles);
std::string BatchText(const BatchResult& result, size_t most_groups);
std::string ComparisonText(const Comparison& comparison);

}  // namespace jankbox::fleet
