#include "agent/runtime/event_loop.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/log.h"

namespace jankbox::agent {

void Mailbox::Post(Task task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  eventfd_write(event_fd_.get(), 1);
}

void Mailbox::RunPosted() {
  eventfd_t count = 0;
  eventfd_read(event_fd_.get(), &count);
  std::vector<Task> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(tasks_);
  }
  for (const Task& task : tasks) task();
}

EventLoop::Watch::~Watch() {
  if (loop_ == nullptr) return;
  epoll_ctl(loop_->epoll_.get(), EPOLL_CTL_DEL, fd_, nullptr);
  loop_->callbacks_.erase(fd_);
}

Result<std::unique_ptr<EventLoop>> EventLoop::Create() {
  Fd epoll(epoll_create1(EPOLL_CLOEXEC));
  Fd event_fd(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!epoll || !event_fd) return FailErrno("cannot make the event loop");
  return std::unique_ptr<EventLoop>(new EventLoop(std::move(epoll), std::move(event_fd)));
}

EventLoop::EventLoop(Fd epoll, Fd event_fd)
    : epoll_(std::move(epoll)),
      mailbox_(std::make_shared<Mailbox>(std::move(event_fd))),
      mailbox_watch_(OnReadable(mailbox_->event_fd(), [this] { mailbox_->RunPosted(); })) {}

EventLoop::Watch EventLoop::OnReadable(int fd, Task callback) {
  epoll_event interest{.events = EPOLLIN, .data = {.fd = fd}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &interest) != 0)
    LogLine(FailErrno("cannot watch a descriptor").message);
  callbacks_[fd] = std::move(callback);
  return {this, fd};
}

void EventLoop::Wait(Nanos deadline) {
  constexpr int kBatch = 64;
  epoll_event events[kBatch];
  const int count = epoll_wait(epoll_.get(), events, kBatch, MillisecondsUntil(deadline));
  ready_.clear();
  for (int i = 0; i < count; ++i) ready_.push_back(int{events[i].data.fd});
}

void EventLoop::Dispatch() {
  for (const int fd : ready_) {
    const auto found = callbacks_.find(fd);
    if (found == callbacks_.end()) continue;
    const Task callback = found->second;
    callback();
  }
}

}  // namespace jankbox::agent
