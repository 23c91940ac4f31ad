// Reads the program's standard output and error, merges them with the server's copies, and shows each byte
// once.
#pragma once

#include <poll.h>

#include <array>
#include <string>
#include <vector>

#include "base/fd.h"
#include "base/result.h"
#include "replay/dual/device/output_merger.h"

namespace jankbox::replay {

class ProgramOutput {
 public:
  using Side = OutputMerger::Side;

  // If our stdout and stderr are one file, the program's are too, which keeps their order. Where ours is a
  // terminal, the program gets a pseudo-terminal.
  static Result<ProgramOutput> Open(bool wait_for_both);

  // Returns the program's descriptor 1 or 2, which is valid until CloseProgramEnds.
  int program_end(int fd) const { return streams_[IndexOf(fd)].program_end.get(); }
  void CloseProgramEnds();

  // When the reader of our output pauses, as a pager does, the program blocks. The caller does not, because
  // it must keep the link alive.
  std::array<pollfd, 2> PollFds() const;
  void Pump(const pollfd* ready);  // `ready` is the result of polling PollFds.
  void AddServerOutput(int fd, std::string_view bytes);
  void Release();
  void DropServer();

  bool has_ended() const;
  bool differs() const;
  uint64_t lead(Side side) const;
  uint64_t shown_from(Side side) const;
  uint64_t withheld() const;
  // Returns one line for each stream on which wrong bytes were shown, or that could not be written.
  std::vector<std::string> Errors() const;

 private:
  struct Stream {
    int target;
    const char* name;
    OutputMerger merger;
    Fd source;
    Fd program_end;
    int error = 0;
    // What `target` has not taken yet. `source` is not read meanwhile, so the mergers' leads bound it.
    std::string backlog;
    size_t backlog_start = 0;
  };

  size_t IndexOf(int fd) const { return fd == STDOUT_FILENO ? 0 : streams_.size() - 1; }
  static void Show(Stream& stream, std::string_view bytes);
  static void Flush(Stream& stream);

  std::vector<Stream> streams_;
};

}  // namespace jankbox::replay
