// What the catalog's engines share.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

#include "base/result.h"

namespace jankbox::backend {

inline std::string WithEachReplaced(std::string script, std::string_view name, std::string_view type) {
  for (size_t at = 0; (at = script.find(name, at)) != std::string::npos; at += type.size())
    script.replace(at, name.size(), type);
  return script;
}

// The connection that each thread holds, for the length of a transaction or a snapshot.
template <class Connection>
class HeldConnections {
 public:
  Connection* OfThisThread() {
    const std::lock_guard lock(mutex_);
    const auto held = held_.find(std::this_thread::get_id());
    return held == held_.end() ? nullptr : held->second;
  }

  Status During(const std::function<Status()>& work, Connection& connection) {
    const Hold hold(*this, connection);
    return work();
  }

 private:
  // Lets go even if the work throws.
  struct Hold {
    Hold(HeldConnections& owner, Connection& connection) : all(owner) {
      const std::lock_guard lock(all.mutex_);
      all.held_.emplace(std::this_thread::get_id(), &connection);
    }
    ~Hold() {
      const std::lock_guard lock(all.mutex_);
      all.held_.erase(std::this_thread::get_id());
    }
    HeldConnections& all;
  };

  std::mutex mutex_;
  std::map<std::thread::id, Connection*> held_;
};

}  // namespace jankbox::backend
