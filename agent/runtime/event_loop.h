// The agent's main thread waits here and nowhere else. All of the agent's state belongs to that thread;
// whatever may block goes to a Worker, whose results come back through the mailbox.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "base/clock.h"
#include "base/fd.h"
#include "base/result.h"

namespace jankbox::agent {

using Task = std::function<void()>;

// Carries tasks from workers to the main thread. It is shared, since a stuck worker can outlive the loop.
class Mailbox {
 public:
  explicit Mailbox(Fd event_fd) : event_fd_(std::move(event_fd)) {}

  void Post(Task task);  // Any thread may call this.
  void RunPosted();
  int event_fd() const { return event_fd_.get(); }

 private:
  Fd event_fd_;
  std::mutex mutex_;
  std::vector<Task> tasks_;
};

class EventLoop {
 public:
  // Stops watching when it is destroyed, which must happen before the descriptor closes.
  class Watch {
   public:
    Watch() = default;
    Watch(EventLoop* loop, int fd) : loop_(loop), fd_(fd) {}
    Watch(Watch&& other) noexcept { *this = std::move(other); }
    Watch& operator=(Watch&& other) noexcept {
      std::swap(loop_, other.loop_);
      std::swap(fd_, other.fd_);
      return *this;
    }
    ~Watch();

   private:
    EventLoop* loop_ = nullptr;
    int fd_ = -1;
  };

  static Result<std::unique_ptr<EventLoop>> Create();

  // The callback may run when there is nothing to read, and may end its own watch.
  [[nodiscard]] Watch OnReadable(int fd, Task callback);

  // Wait and Dispatch are separate, so that the caller can read the clocks between waking and working.
  void Wait(Nanos deadline);
  void Dispatch();

  const std::shared_ptr<Mailbox>& mailbox() const { return mailbox_; }

 private:
  EventLoop(Fd epoll, Fd event_fd);

  Fd epoll_;
  std::map<int, Task> callbacks_;
  std::vector<int> ready_;
  std::shared_ptr<Mailbox> mailbox_;
  Watch mailbox_watch_;
};

}  // namespace jankbox::agent
