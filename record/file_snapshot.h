// The filesystem_snapshot stream: one walk, on a thread of its own, while the recording goes on.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "agent/runtime/worker.h"
#include "bundle/manifest/manifest.h"
#include "record/file_walk.h"
#include "record/session_rows.h"

namespace jankbox::record {

class FileSnapshot {
 public:
  static constexpr uint64_t kMaxFiles = 500'000;  // As in io-tracer.

  struct Scope {
    std::vector<std::string> roots;  // None: the default for `disks`.
    std::vector<uint32_t> disks;
    std::string skipped;
  };

  // Until the walk is over, the manifest says that it is not. All references must outlive this object.
  FileSnapshot(Scope scope, agent::EventLoop& loop, SessionRows& rows, bundle::Manifest& manifest);

 private:
  void Continue();
  void Write(const WalkBatch& batch);

  SessionRows& rows_;
  bundle::Manifest& manifest_;
  const Nanos began_ = MonoNow();
  uint64_t files_ = 0;
  std::shared_ptr<FileWalk> walk_;  // Used by the worker alone.
  agent::Worker worker_;
  agent::Lifetime lifetime_;
};

}  // namespace jankbox::record
