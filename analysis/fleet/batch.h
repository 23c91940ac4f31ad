// Analyzes bundle files on several threads. Each holds one bundle at a time.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "analysis/diagnosis/verdict.h"
#include "analysis/fleet/groups.h"

namespace jankbox::fleet {

struct BatchOptions {
  unsigned threads = 1;
  analysis::Names names;
  // If it is set, it runs on a worker thread, and its text is passed to `print`.
  std::function<std::string(const std::string& path, const analysis::Verdict&)> render;
  // These run on the calling thread, in the order of the files.
  std::function<Status(std::string_view text)> print;
  std::function<void(size_t done, size_t total)> on_progress = [](size_t, size_t) {};
  std::function<void(const Error&)> on_bad_file = [](const Error&) {};
};

struct BadFile {
  std::string path;  // Empty for a folder.
  std::string error;
};

struct BatchResult {
  uint64_t bundles = 0;
  uint64_t devices = 0;
  uint64_t own_key_devices = 0;
  uint64_t glitches = 0;
  uint64_t glitches_left_out = 0;
  uint64_t events = 0;
  uint64_t duplicates = 0;  // Files with the device and id of an earlier one.
  uint64_t ignored_files = 0;
  std::vector<BadFile> bad_files;
  std::vector<Group> groups;
};

// How many this process may run on.
unsigned UsableCores();

// `paths` are bundles and folders. It fails only if `print` does.
Result<BatchResult> AnalyzeFiles(std::span<const std::string> paths, const BatchOptions& options);

}  // namespace jankbox::fleet
