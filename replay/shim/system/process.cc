// How a process ends, or turns into another program.
#include <pthread.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "replay/shim/call/call.h"
#include "replay/shim/call/table.h"
#include "replay/shim/io/output.h"
#include "replay/shim/kernel.h"
#include "replay/shim/loaded_objects.h"
#include "replay/shim/log/writer.h"
#include "replay/shim/start.h"
#include "replay/shim/system/locks.h"

namespace jankbox::shim {
namespace {

constinit Hook program_exit("exit");
constinit Hook program_exec("exec");

void LogExit(int status) {
  Call call(program_exit, nullptr);
  if (!call) return;
  call.Number(status & 0xFF).WritesOutput();  // So that no output is half done.
  call.Run(0);
  // The libraries are listed again, to include those loaded by dlopen, which the sandbox must mount too.
  if (!Replaying())
    ForEachLibrary([](const char* path) {
      BeginItem(std::strlen(path));
      Append(path, std::strlen(path));
    });
  call.FinishLog();
}

// This handler is registered before any of the program's, so it runs after them all.
void OnExit(int status, void* /*context*/) {
  // The flush takes no lock, and other threads may still be printing.
  const OrderedFile output(stdout, nullptr);
  fcloseall();  // What exit would do next: in glibc it only flushes.
  LogExit(status);
}

size_t CountOf(char* const* list) {
  size_t count = 0;
  while (list != nullptr && list[count] != nullptr) ++count;
  return count;
}

char** WithRecordingVariables(char* const* environment) {
  const size_t own = CountOf(RecordingVariables());
  const size_t count = CountOf(environment);
  auto** all = static_cast<char**>(Allocate((own + count + 1) * sizeof(char*)));
  std::memcpy(all, RecordingVariables(), own * sizeof(char*));
  for (size_t from = 0, to = own; from < count; ++from) {
    if (!std::string_view(environment[from]).starts_with("LD_PRELOAD=")) all[to++] = environment[from];
  }
  return all;
}

// A launcher such as env has no effect on the run, so the log starts again with the program that it executes.
// Only an exec that failed is an event.
template <class Real>
int Exec(const char* path, char* const* environment, Real real) {
  Call call(program_exec, nullptr);
  if (!call) return real(environment);
  return call.Text(path).Run([&] {
    // Only the program that was listed may be sent to a server.
    if (process.dual) Abandon("the program called exec");
    const bool follows = IsLogging() && !HasWrittenOutput() && HasOriginalOutput() && !process.threaded;
    if (!follows) {
      Abandon("the program called exec after it had begun its own work");
      return real(environment);
    }
    AwaitNextProgram();
    const int result = real(WithRecordingVariables(environment));
    ResumeThisProgram();
    return result;
  });
}

// Runs `exec` on the list that starts with `first`. `rest` is then at what follows the list.
template <class Run>
int WithArgumentList(const char* first, va_list& rest, Run exec) {
  va_list counted;
  va_copy(counted, rest);
  size_t count = 1;
  while (first != nullptr && va_arg(counted, char*) != nullptr) ++count;
  va_end(counted);
  auto** list = static_cast<char**>(__builtin_alloca((count + 1) * sizeof(char*)));
  list[0] = const_cast<char*>(first);
  for (size_t at = 1; at <= count; ++at) list[at] = first != nullptr ? va_arg(rest, char*) : nullptr;
  const int result = exec(list);
  va_end(rest);
  return result;
}

}  // namespace

void WatchExitAndFork() {
  on_exit(OnExit, nullptr);
  at_quick_exit([] { Abandon("the program called quick_exit"); });
  pthread_atfork([] { Abandon("the program called fork"); }, nullptr, [] { process.mode = Mode::kIdle; });
}

JB_WRAP(void, _exit, kPlain, int status) {
  LogExit(status);
  JB_REAL(_exit)(status);
  EndProcess(status);
}
JB_ALIAS(_Exit, _exit);

JB_WRAP(pid_t, fork, kPlain) {
  Refuse(hook_fork, JB_CALLER, "fork");
  return JB_REAL(fork)();
}
// vfork becomes fork, because a child that shared the shim's memory would write to the log.
JB_ALIAS(vfork, fork);
JB_ALIAS(_Fork, fork);

JB_WRAP(long, clone, kPlain, JB_WORDS, long g) {
  Refuse(hook_clone, JB_CALLER, "clone");
  return JB_REAL(clone)(a, b, c, d, e, f, g);
}

JB_WRAP(int, execve, kPlain, const char* path, char* const* arguments, char* const* environment) {
  return Exec(path, environment, [&](char* const* all) { return JB_REAL(execve)(path, arguments, all); });
}

JB_WRAP(int, execvpe, kPlain, const char* file, char* const* arguments, char* const* environment) {
  return Exec(file, environment, [&](char* const* all) { return JB_REAL(execvpe)(file, arguments, all); });
}

JB_WRAP(int, fexecve, kPlain, int fd, char* const* arguments, char* const* environment) {
  return Exec(nullptr, environment, [&](char* const* all) { return JB_REAL(fexecve)(fd, arguments, all); });
}

JB_WRAP(int, execv, kPlain, const char* path, char* const* arguments) {
  return jb_execve(path, arguments, environ);
}
JB_WRAP(int, execvp, kPlain, const char* file, char* const* arguments) {
  return jb_execvpe(file, arguments, environ);
}

JB_WRAP(int, execl, kPlain, const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  return WithArgumentList(first, rest, [&](char** list) { return jb_execv(path, list); });
}

JB_WRAP(int, execlp, kPlain, const char* file, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  return WithArgumentList(first, rest, [&](char** list) { return jb_execvp(file, list); });
}

JB_WRAP(int, execle, kPlain, const char* path, const char* first, ...) {
  va_list rest;
  va_start(rest, first);
  return WithArgumentList(first, rest,
                          [&](char** list) { return jb_execve(path, list, va_arg(rest, char**)); });
}

// Not inlined, so that dlopen can end in a tail call: libc finds the caller's search path by return address.
[[gnu::noinline]] static void NoteLibrary(Hook& hook, const char* path, const void* caller) {
  Call call(hook, caller);
  if (!call) return;
  call.Text(path).Run(0);
  call.String(path);
}

JB_WRAP(void*, dlopen, kPlain, const char* path, int flags) {
  NoteLibrary(hook_dlopen, path, JB_CALLER);
  return JB_REAL(dlopen)(path, flags);
}

}  // namespace jankbox::shim
