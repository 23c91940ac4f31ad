// Cuts a session's streams into files, and holds those until they are taken. It does no I/O.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/units.h"
#include "bundle/manifest/manifest.h"
#include "bundle/write/stream_writer.h"
#include "record/session_folder.h"

namespace jankbox::record {

// Returns how long files stay open once a session has run for `age`. A killed recording loses about its last
// tenth, and at most 30 seconds.
Nanos RotationInterval(Nanos age);

class SessionStreams {
 public:
  struct Limits {
    uint64_t rows_in_file = 80'000;  // As in io-tracer.
    // While the disk does not keep up, further files are dropped, and counted.
    uint64_t held_bytes = 64 * kMiB;
  };

  // `manifest` must outlive this object, and have its clock offset set. Row counts and losses are kept in it.
  SessionStreams(std::span<const bundle::StreamSchema* const> schemas, bundle::Manifest& manifest,
                 Limits limits);

  // Returns the time that the row got. A CPU can be held up between stamping an event and storing it, so that
  // is `mono` or the time of the row before, whichever is later.
  template <class Row>
  Nanos Write(const Row& row, Nanos mono) {
    Stream& stream = Advance(bundle::kSchemaOf<Row>, mono);
    stream.file->Write(row, stream.last);
    return stream.last;
  }

  void CloseFiles();
  // Gives a stream that has no file an empty one with a header, since a script that finds no file fails.
  void EnsureFile(const bundle::StreamSchema& schema);
  void NoteGap(Nanos begin, Nanos end, std::string_view reason);

  bool has_closed_files() const { return !closed_.empty(); }
  // Returns the closed files, followed by a manifest that counts them and all that were taken before.
  Result<std::vector<SessionFile>> Take(Nanos now);
  std::map<std::string, uint64_t> RowsSoFar() const;

 private:
  struct Stream {
    std::optional<bundle::StreamWriter> file;
    Nanos first = 0;  // Of the open file's rows.
    Nanos last = 0;
  };

  // Returns the stream with a file open that has room for a row at `mono`.
  Stream& Advance(const bundle::StreamSchema& schema, Nanos mono);
  void Close(Stream& stream);

  const std::vector<const bundle::StreamSchema*> schemas_;
  bundle::Manifest& manifest_;
  const Limits limits_;
  std::map<const bundle::StreamSchema*, Stream> streams_;
  std::vector<SessionFile> closed_;
  uint64_t closed_bytes_ = 0;
  Status status_;
};

}  // namespace jankbox::record
