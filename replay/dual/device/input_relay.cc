#include "replay/dual/device/input_relay.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <algorithm>

#include "replay/sandbox/launch.h"

namespace jankbox::replay {
namespace {

// nohup, for one, leaves a descriptor that is open only for writing.
bool CanBeRead(int fd) {
  struct stat status {};
  return (fcntl(fd, F_GETFL) & O_ACCMODE) != O_WRONLY && fstat(fd, &status) == 0 && !S_ISDIR(status.st_mode);
}

}  // namespace

Result<InputRelay> InputRelay::Open(int source) {
  InputRelay relay;
  relay.source_ = source;
  relay.is_terminal_ = isatty(source) != 0;
  if (!CanBeRead(source)) return relay;
  relay.pipe_ = JB_TRY(MakePipe());
  if (fcntl(relay.pipe_[1].get(), F_SETFL, O_NONBLOCK) != 0)
    return FailErrno("cannot set up the program's input");
  return relay;
}

uint64_t InputRelay::Consumed() const {
  int waiting = 0;
  ioctl(pipe_[0].get(), FIONREAD, &waiting);
  return std::max(start_, written_ - std::min<uint64_t>(waiting, written_));
}

// A background job that reads its terminal is stopped, and the program may never have wanted the input.
bool InputRelay::MayRead() const {
  const pid_t foreground = is_terminal_ ? tcgetpgrp(source_) : -1;
  return pipe_[0] && (foreground <= 0 || foreground == getpgrp());
}

std::array<pollfd, 2> InputRelay::PollFds() const {
  const bool has_unwritten = written_ < end();
  const bool wants_more = !has_ended_ && (!has_unwritten || (is_awaited_ && end() - written_ < kMaxLead));
  return {pollfd{wants_more && MayRead() ? source_ : -1, POLLIN, 0},
          pollfd{has_unwritten ? pipe_[1].get() : -1, POLLOUT, 0}};
}

void InputRelay::Pump(const pollfd* ready) {
  if (ready[0].revents != 0 && MayRead()) {
    // Consumed bytes are erased only once they are half of the buffer, since erasing moves the rest.
    if (const auto spent = static_cast<size_t>(Consumed() - start_); spent > held_.size() / 2) {
      held_.erase(0, spent);
      start_ += spent;
    }
    char buffer[64 << 10];
    const ssize_t count = read(source_, buffer, sizeof buffer);
    if (count > 0) held_.append(buffer, count);
    if (count < 0 && errno != EINTR && errno != EAGAIN) error_ = errno;
    has_ended_ = count == 0 || error_ != 0;
    is_awaited_ = false;
  }
  if (written_ < end()) {
    const std::string_view unwritten = std::string_view(held_).substr(static_cast<size_t>(written_ - start_));
    written_ += std::max<ssize_t>(write(pipe_[1].get(), unwritten.data(), unwritten.size()), 0);
  }
  if (has_ended_ && written_ == end()) pipe_[1].Reset();
}

std::optional<std::string_view> InputRelay::Peek(size_t size) {
  const uint64_t position = std::max(reserved_, Consumed());
  is_awaited_ = position == end() && !has_ended_;
  if (is_awaited_) return std::nullopt;
  const std::string_view bytes = std::string_view(held_).substr(static_cast<size_t>(position - start_), size);
  peeked_ = position + bytes.size();
  return bytes;
}

void InputRelay::RewindUnread() const { lseek(source_, -static_cast<off_t>(end() - Consumed()), SEEK_CUR); }

}  // namespace jankbox::replay
