// Lists all that a folder holds at one moment, and compares two such lists to make a manifest.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "replay/ship/tree.h"

namespace jankbox::ship {

struct Snapshot {
  std::map<std::string, Node> nodes;
  Node top;             // The folder itself.
  Nanos wall_time = 0;  // When the scan began.

  const Node* Find(const std::string& path) const;
  JB_WIRE_FIELDS(nodes, top, wall_time)
};

// Files that have not changed since `earlier` are not read again.
Result<Snapshot> TakeSnapshot(const Tree& tree, const Snapshot& earlier = {});

struct Changes {
  Manifest manifest;  // With no operation.
  std::vector<Omission> left_out;
};

Changes FindChanges(const Snapshot& before, const Snapshot& after);

// Lists a file of `before` in the manifest, so that apply checks it.
void RequireBaseFile(const Snapshot& before, const std::string& path, Manifest& manifest);

}  // namespace jankbox::ship
