// What a catalog and a store on other machines have in common.
#pragma once

#include <cerrno>
#include <string>

namespace jankbox::backend {

// Each carries the id of its installation, and serves no other. With the wrong catalog, the sweep would take
// every object for an orphan; with the wrong store, retention would take every bundle for lost.
struct Owner {
  std::string installation;
  bool may_claim = false;  // One that is still empty becomes this installation's.
};

// The system_code of an error that passes when the back end is reachable again.
inline constexpr int kOutage = EHOSTDOWN;

}  // namespace jankbox::backend
