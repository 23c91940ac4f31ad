// Passes our standard input to the program through a pipe, and so knows what the program's next reads will
// return. Bytes that were sent to the server ahead of those reads are "reserved". They stay in the stream, so
// a server's mistake loses none.
#pragma once

#include <poll.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/fd.h"
#include "base/result.h"

namespace jankbox::replay {

class InputRelay {
 public:
  // How far reserved bytes may run ahead of what the program has read.
  static constexpr size_t kMaxLead = 4 << 20;

  static Result<InputRelay> Open(int source);

  // Returns the program's standard input. A source that cannot be read is handed over as it is.
  int program_end() const { return pipe_[0] ? pipe_[0].get() : source_; }

  std::array<pollfd, 2> PollFds() const;
  void Pump(const pollfd* ready);  // `ready` is the result of polling PollFds.

  // Returns up to `size` bytes that follow those already read or reserved: an empty view at the end of input,
  // and nullopt if the bytes have not arrived. The program must not be reading unreserved bytes meanwhile.
  std::optional<std::string_view> Peek(size_t size);
  // Reserves the bytes that the last Peek returned.
  void Reserve() { reserved_ = peeked_; }

  // If the source is a file, leaves it where the program stopped reading.
  void RewindUnread() const;
  // Returns the errno that ended the input, or zero.
  int error() const { return error_; }

 private:
  bool MayRead() const;
  uint64_t Consumed() const;
  uint64_t end() const { return start_ + held_.size(); }

  int source_ = -1;
  bool is_terminal_ = false;
  std::array<Fd, 2> pipe_;
  // Offsets in the stream.
  uint64_t start_ = 0;  // Where `held_` starts.
  uint64_t written_ = 0;
  uint64_t peeked_ = 0;
  uint64_t reserved_ = 0;
  std::string held_;
  bool is_awaited_ = false;
  bool has_ended_ = false;
  int error_ = 0;
};

}  // namespace jankbox::replay
