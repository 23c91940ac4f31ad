// A thread for one kind of work that may block, for as long as a disk or another process is stuck.
// It is never joined, so its tasks must own all that they use.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "agent/runtime/event_loop.h"

namespace jankbox::agent {

class Worker {
 public:
  Worker(const char* thread_name, std::shared_ptr<Mailbox> results);
  ~Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  // Returns false if the queue is full.
  bool Post(Task task);

  // Posts `work`. Afterwards `finish` gets its result on the main thread, unless `owner` has been destroyed.
  template <class Work, class Finish>
  bool Run(std::weak_ptr<void> owner, Work work, Finish finish) {
    return Post(
        [results = results_, owner = std::move(owner), work = std::move(work), finish = std::move(finish)] {
          results->Post([owner, finish, result = work()] {
            if (!owner.expired()) finish(result);
          });
        });
  }

  void AwaitIdle(Nanos timeout);

 private:
  struct Queue {
    std::mutex mutex;
    std::condition_variable changed;
    std::deque<Task> tasks;
    bool working = false;
    bool abandoned = false;
  };

  static void Serve(Queue& queue);

  std::shared_ptr<Queue> queue_ = std::make_shared<Queue>();
  std::shared_ptr<Mailbox> results_;
};

// Keep one as a member, and pass its token as the `owner` of Worker::Run.
struct Lifetime {
  std::shared_ptr<void> token = std::make_shared<char>();
};

// Each kind of work has its own thread, so that one that is stuck does not hold up the others.
struct Workers {
  explicit Workers(const std::shared_ptr<Mailbox>& results)
      : log("jb-log", results),
        state_files("jb-state", results),
        spawner("jb-spawn", results),
        process_sweeps("jb-sweep", results),
        frozen_threads("jb-inspect", results) {}

  Worker log;
  Worker state_files;
  Worker spawner;
  Worker process_sweeps;
  Worker frozen_threads;
};

}  // namespace jankbox::agent
