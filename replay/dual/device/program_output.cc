#include "replay/dual/device/program_output.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <algorithm>
#include <climits>
#include <cstdlib>

#include "base/files.h"
#include "replay/sandbox/launch.h"

namespace jankbox::replay {
namespace {

bool IsSameFile(int one, int other) {
  struct stat first {};
  struct stat second {};
  return fstat(one, &first) == 0 && fstat(other, &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

// Returns our end of a pseudo-terminal, and then the program's. Output processing is off, since the real
// terminal will translate the bytes.
Result<std::array<Fd, 2>> MakeTerminalLike(int real) {
  Fd ours(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  char name[64];
  if (!ours || unlockpt(ours.get()) != 0 || ptsname_r(ours.get(), name, sizeof name) != 0)
    return FailErrno("cannot make a terminal for the program");
  Fd theirs = JB_TRY(OpenFile(name, O_RDWR | O_NOCTTY));
  termios modes{};
  tcgetattr(theirs.get(), &modes);
  modes.c_oflag &= ~OPOST;
  tcsetattr(theirs.get(), TCSANOW, &modes);
  if (winsize size{}; ioctl(real, TIOCGWINSZ, &size) == 0) ioctl(theirs.get(), TIOCSWINSZ, &size);
  return std::array<Fd, 2>{std::move(ours), std::move(theirs)};
}

template <class Streams, class Count>
uint64_t SumOver(const Streams& streams, Count count) {
  uint64_t sum = 0;
  for (const auto& stream : streams) sum += count(stream.merger);
  return sum;
}

}  // namespace

Result<ProgramOutput> ProgramOutput::Open(bool wait_for_both) {
  ProgramOutput output;
  const bool joined = IsSameFile(STDOUT_FILENO, STDERR_FILENO);
  for (int fd = STDOUT_FILENO; fd <= (joined ? STDOUT_FILENO : STDERR_FILENO); ++fd) {
    std::array<Fd, 2> ends = JB_TRY(isatty(fd) != 0 ? MakeTerminalLike(fd) : MakePipe());
    const char* name = fd == STDOUT_FILENO ? "standard output" : "standard error";
    output.streams_.push_back({fd, joined ? "the output" : name, OutputMerger(wait_for_both),
                               std::move(ends[0]), std::move(ends[1])});
  }
  return output;
}

void ProgramOutput::CloseProgramEnds() {
  for (Stream& stream : streams_) stream.program_end.Reset();
}

std::array<pollfd, 2> ProgramOutput::PollFds() const {
  std::array<pollfd, 2> watched{pollfd{-1, 0, 0}, pollfd{-1, 0, 0}};
  std::ranges::transform(streams_, watched.begin(), [](const Stream& stream) {
    return stream.backlog.empty() ? pollfd{stream.source.get(), POLLIN, 0}
                                  : pollfd{stream.target, POLLOUT, 0};
  });
  return watched;
}

void ProgramOutput::Pump(const pollfd* ready) {
  char buffer[64 << 10];
  for (Stream& stream : streams_) {
    const pollfd& seen = *ready++;
    if (seen.revents == 0) continue;
    if (seen.events == POLLOUT) {
      Flush(stream);
      continue;
    }
    const ssize_t count = read(stream.source.get(), buffer, sizeof buffer);
    if (count > 0) {
      Show(stream, stream.merger.Add(Side::kDevice, {buffer, static_cast<size_t>(count)}));
    } else if (count == 0 || errno != EINTR) {  // A terminal ends with EIO.
      stream.source.Reset();
      stream.merger.EndDevice();
    }
  }
}

void ProgramOutput::AddServerOutput(int fd, std::string_view bytes) {
  Stream& stream = streams_[IndexOf(fd)];
  Show(stream, stream.merger.Add(Side::kServer, bytes));
}

void ProgramOutput::Release() {
  for (Stream& stream : streams_) Show(stream, stream.merger.Release());
}

void ProgramOutput::DropServer() {
  for (Stream& stream : streams_) stream.merger.DropServer();
}

void ProgramOutput::Show(Stream& stream, std::string_view bytes) {
  if (stream.error != 0) return;
  stream.backlog += bytes;
  Flush(stream);
}

// The descriptor is shared with other processes, so it must stay a blocking one. A pipe that has any room
// takes PIPE_BUF bytes without blocking.
void ProgramOutput::Flush(Stream& stream) {
  while (stream.backlog_start < stream.backlog.size() && stream.error == 0) {
    if (pollfd target{stream.target, POLLOUT, 0}; poll(&target, 1, 0) <= 0) return;
    const std::string_view piece = std::string_view(stream.backlog).substr(stream.backlog_start, PIPE_BUF);
    const ssize_t count = write(stream.target, piece.data(), piece.size());
    if (count >= 0) {
      stream.backlog_start += count;
    } else if (errno == EAGAIN || errno == EINTR) {
      return;
    } else {
      // The program's next write now fails, as it would have without us.
      stream.error = errno;
      stream.source.Reset();
      stream.merger.DropServer();
    }
  }
  stream.backlog.clear();
  stream.backlog_start = 0;
}

bool ProgramOutput::has_ended() const {
  return std::ranges::all_of(streams_,
                             [](const Stream& stream) { return !stream.source && stream.backlog.empty(); });
}

bool ProgramOutput::differs() const {
  return SumOver(streams_, [](const OutputMerger& merger) { return merger.differs() ? 1 : 0; }) > 0;
}

uint64_t ProgramOutput::lead(Side side) const {
  return SumOver(streams_, [&](const OutputMerger& merger) { return merger.lead(side); });
}

uint64_t ProgramOutput::shown_from(Side side) const {
  return SumOver(streams_, [&](const OutputMerger& merger) { return merger.shown_from(side); });
}

uint64_t ProgramOutput::withheld() const {
  return SumOver(streams_, [](const OutputMerger& merger) { return merger.withheld(); });
}

std::vector<std::string> ProgramOutput::Errors() const {
  std::vector<std::string> errors;
  for (const Stream& stream : streams_) {
    if (const auto& wrong = stream.merger.wrong()) {
      errors.push_back(Format(
          "the runs diverged in output already shown: {} bytes of {}, from offset {}, were the server's and "
          "not this device's; what follows them is this device's from that offset",
          wrong->size, stream.name, wrong->offset));
    }
    if (stream.error != 0 && stream.error != EPIPE)
      errors.push_back(SystemError(stream.error, Format("cannot write {}", stream.name)).message);
  }
  return errors;
}

}  // namespace jankbox::replay
