// Remembers which connection each thread is using for its transaction or snapshot. Both engines use it.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <thread>

#include "base/result.h"

namespace jankbox::backend {

template <class Connection>
class ThreadConnections {
 public:
  Connection* OfThisThread() {
    const std::lock_guard lock(mutex_);
    const auto held = held_.find(std::this_thread::get_id());
    return held == held_.end() ? nullptr : held->second;
  }

  Status RunWith(const std::function<Status()>& work, Connection& connection) {
    const Hold hold(*this, connection);
    return work();
  }

 private:
  // Releases the connection even if the work throws.
  struct Hold {
    Hold(ThreadConnections& owner, Connection& connection) : all(owner) {
      const std::lock_guard lock(all.mutex_);
      all.held_.emplace(std::this_thread::get_id(), &connection);
    }
    ~Hold() {
      const std::lock_guard lock(all.mutex_);
      all.held_.erase(std::this_thread::get_id());
    }
    ThreadConnections& all;
  };

  std::mutex mutex_;
  std::map<std::thread::id, Connection*> held_;
};

}  // namespace jankbox::backend
