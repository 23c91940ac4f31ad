#include "agent/runtime/worker.h"

#include <pthread.h>

#include <chrono>
#include <thread>

namespace jankbox::agent {

Worker::Worker(const char* thread_name, std::shared_ptr<Mailbox> results) : results_(std::move(results)) {
  std::thread([thread_name, queue = queue_] {
    pthread_setname_np(pthread_self(), thread_name);
    Serve(*queue);
  }).detach();
}

Worker::~Worker() {
  const std::lock_guard lock(queue_->mutex);
  queue_->abandoned = true;
  queue_->changed.notify_all();
}

bool Worker::Post(Task task) {
  constexpr size_t kMaxWaiting = 256;
  {
    const std::lock_guard lock(queue_->mutex);
    if (queue_->tasks.size() >= kMaxWaiting) return false;
    queue_->tasks.push_back(std::move(task));
  }
  queue_->changed.notify_all();
  return true;
}

void Worker::AwaitIdle(Nanos timeout) {
  std::unique_lock lock(queue_->mutex);
  queue_->changed.wait_for(lock, std::chrono::nanoseconds(timeout),
                           [&] { return queue_->tasks.empty() && !queue_->working; });
}

void Worker::Serve(Queue& queue) {
  std::unique_lock lock(queue.mutex);
  for (;;) {
    queue.changed.wait(lock, [&] { return queue.abandoned || !queue.tasks.empty(); });
    if (queue.abandoned) return;
    Task task = std::move(queue.tasks.front());
    queue.tasks.pop_front();
    queue.working = true;
    lock.unlock();
    std::exchange(task, nullptr)();
    lock.lock();
    queue.working = false;
    queue.changed.notify_all();
  }
}

}  // namespace jankbox::agent
