// Turns the records of a frozen window into a bundle's rows.
#pragma once

#include <string_view>
#include <vector>

#include "bundle/manifest/manifest.h"
#include "bundle/privacy/anonymizer.h"
#include "bundle/write/bundle_writer.h"
#include "events/window.h"

namespace jankbox::bundle {

// Losses that are found while the blocks are decoded. They add to those that the window already lists.
struct RowLosses {
  events::Counts counts;                      // Only reasons with a count above zero are listed.
  std::vector<events::Interval> kernel_gaps;  // They may overlap, and reach outside the window.
  bool damaged = false;
};

// Adds every stream to `writer`, with a row for each of the window's records. The blocks may hold any bits: a
// record that makes no sense is dropped, and text that cannot be found is left empty. `triggers` get the same
// thread ids as the rows: see thread_join.h.
RowLosses WriteWindowRows(const events::Window& window, std::string_view blocks, Anonymizer& anonymizer,
                          BundleWriter& writer, std::vector<Trigger>& triggers);

}  // namespace jankbox::bundle
