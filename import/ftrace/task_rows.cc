#include "import/ftrace/task_rows.h"

#include <utility>

#include "bundle/streams/record_words.h"

namespace jankbox::importer {
namespace {

bundle::RowTask RowTaskOf(const Thread& thread) { return {thread.tid, thread.pid, thread.ppid, thread.name}; }

}  // namespace

void WriteTaskRow(bundle::StreamWriter& stream, std::string_view event, const bundle::RowTask& task,
                  bool is_kernel, uint32_t forked_by, Nanos time) {
  stream.Word(event).Number(task.tid).Number(bundle::IfKnown(task.pid)).Number(bundle::IfKnown(task.ppid));
  task.name.empty() ? stream.Empty(2) : stream.Text(task.name).Number<int>(is_kernel);
  stream.Number(bundle::IfKnown(forked_by)).Empty().EndRow(time);
}

TaskRows::TaskRows(std::vector<Thread> threads, bundle::StreamWriter& stream, Nanos begin)
    : threads_(std::move(threads)), stream_(stream) {
  for (const Thread& thread : threads_) {
    current_.emplace(thread.tid, &thread);
    if (!thread.was_forked) WriteTaskRow(stream_, "alive", RowTaskOf(thread), thread.is_kernel, 0, begin);
  }
}

void TaskRows::Write(const ThreadChange& change, std::string_view name, Nanos time) {
  Thread& thread = threads_[change.thread];
  const bool forks = change.kind == events::Kind::kTaskFork;
  if (forks) current_[thread.tid] = &thread;
  if (change.kind == events::Kind::kTaskRename) {
    thread.name = name;
    thread.is_kernel = change.is_kernel;
  }
  WriteTaskRow(stream_, bundle::EventWord(change.kind), RowTaskOf(thread), thread.is_kernel,
               forks ? thread.forked_by : 0, time);
}

bundle::RowTask TaskRows::Find(uint32_t tid) const {
  const auto found = current_.find(tid);
  return found != current_.end() ? RowTaskOf(*found->second) : bundle::RowTask{.tid = tid};
}

}  // namespace jankbox::importer
