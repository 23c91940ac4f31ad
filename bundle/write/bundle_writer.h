// Assembles a bundle from rows and files. The manifest comes first in the tar and counts the rows, so
// everything is held, compressed, until WriteTar: in memory, or in a scratch file after Spill.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/result.h"
#include "bundle/manifest/manifest.h"
#include "bundle/write/stream_writer.h"

namespace jankbox::bundle {

// The parts of one file that lie in a scratch file, in order.
struct SpilledParts {
  struct Part {
    uint64_t offset = 0;
    size_t size = 0;
  };
  int fd = -1;
  std::vector<Part> parts;
};

class BundleWriter {
 public:
  explicit BundleWriter(Nanos mono_to_real_offset) : mono_to_real_offset_(mono_to_real_offset) {}

  // Adds the stream if it is new, and it then gets a file even with no rows. The result lives as long as this
  // object.
  StreamWriter& Stream(const StreamSchema& schema) {
    return streams_.try_emplace(&schema, schema, mono_to_real_offset_).first->second;
  }
  template <class Row>
  void Write(const Row& row, Nanos mono) {
    Stream(kSchemaOf<Row>).Write(row, mono);
  }
  void AddFile(const std::string& name, std::string content) { files_[name].push_back(std::move(content)); }

  // Moves the rows that are compressed so far to `scratch_fd`. That must be the same file each time, be
  // empty at first, and stay open until WriteTar has returned.
  Status Spill(int scratch_fd);

  // Call it once. It fills in the manifest's streams and clock offset. After a failure, `fd` may hold
  // part of a tar.
  Status WriteTar(Manifest& manifest, int fd);

 private:
  const Nanos mono_to_real_offset_;
  std::map<const StreamSchema*, StreamWriter> streams_;
  std::map<std::string, FilePieces> files_;
  std::map<const StreamWriter*, SpilledParts> spilled_;
  uint64_t spilled_bytes_ = 0;
};

}  // namespace jankbox::bundle
