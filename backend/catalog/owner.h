// Ties a remote catalog (PostgreSQL) or store (S3) to one installation.
#pragma once

#include <cerrno>
#include <string>

namespace jankbox::backend {

// A remote catalog or store records the id of its installation, and serves no other. With the wrong catalog,
// the sweep would take every object for an orphan; with the wrong store, retention would take every bundle
// for lost.
struct Owner {
  std::string installation;
  bool may_claim = false;  // If set, an empty catalog or store becomes this installation's.
};

// The system_code of a temporary error, which ends when the catalog or store is reachable again.
inline constexpr int kOutage = EHOSTDOWN;

}  // namespace jankbox::backend
