// An ftrace instance of the agent's own. The top-level trace buffer and other instances are never touched.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace jankbox::agent {

// Opens the root of tracefs, at `path` if one is given, or else where it is mounted. If it is not mounted,
// this makes a mount that no other process can see and that ends when the descriptor is closed.
Result<Fd> OpenTracefs(const std::string& path);

// Removes the instances named `prefix` + pid + "-" + anything whose owners were killed.
void RemoveUnusedInstances(const std::string& tracefs_path, std::string_view prefix);

class TraceInstance {
 public:
  // Replaces what a killed agent left under this name, and fails if a live one has it. The new instance
  // is stopped, and on CLOCK_MONOTONIC.
  static Result<std::unique_ptr<TraceInstance>> Create(Fd tracefs, const std::string& name,
                                                       uint64_t bytes_per_cpu);
  // Removes the instance. Every other descriptor into it must be closed by then.
  ~TraceInstance();

  int folder() const { return folder_.get(); }
  Status Write(const std::string& file, std::string_view value) const;
  Result<std::string> Read(const std::string& file) const;
  // Reads from the root of tracefs, since older kernels keep some files only there.
  Result<std::string> ReadShared(const std::string& file) const;

 private:
  TraceInstance(Fd tracefs, std::string path) : tracefs_(std::move(tracefs)), path_(std::move(path)) {}

  Fd tracefs_;
  std::string path_;
  Fd folder_;
  // While this is open the instance cannot be removed. If the agent is killed, its closing stops the
  // instance and frees its rings.
  Fd free_buffer_;
};

}  // namespace jankbox::agent
