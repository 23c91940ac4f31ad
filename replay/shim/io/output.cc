#include "replay/shim/io/output.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string_view>

#include "replay/shim/call/call.h"
#include "replay/shim/kernel.h"
#include "replay/shim/log/reader.h"
#include "replay/shim/log/writer.h"

namespace jankbox::shim {
namespace {

constinit Stream streams[1024] = {kNoStream, kStandardOutput, kStandardError};
constinit bool has_written_output = false;

bool IsTracked(int fd) { return static_cast<unsigned>(fd) < std::size(streams); }

void WriteFully(Call& call, int fd, const char* bytes, size_t size) {
  while (size > 0) {
    const long written = Syscall(SYS_write, fd, bytes, size);
    if (written == -EINTR) continue;
    call.Require(written > 0, replay::Progress::kCannotRepeat);
    bytes += written;
    size -= written;
  }
}

Stream TransferStream(Call& call, int fd) {
  Stream stream = StreamOf(fd);
  call.Value(stream);
  call.Require(stream <= kStandardError);
  has_written_output |= stream != kNoStream;
  return stream;
}

}  // namespace

Stream StreamOf(int fd) { return IsTracked(fd) ? streams[fd] : kNoStream; }

void SetStream(int fd, Stream stream) {
  if (IsTracked(fd)) {
    streams[fd] = stream;
  } else if (fd >= 0 && stream != kNoStream) {
    Abandon("the program moved its output to a descriptor above 1023");
  }
}

Stream StreamAt(const char* path) {
  const std::string_view name = path != nullptr ? path : "";
  if (name == "/dev/stdout") return StreamOf(STDOUT_FILENO);
  if (name == "/dev/stderr") return StreamOf(STDERR_FILENO);
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (name.starts_with(folder))
      return StreamOf(static_cast<int>(std::strtol(path + folder.size(), nullptr, 10)));
  }
  return kNoStream;
}

bool HasWrittenOutput() { return has_written_output; }
bool HasOriginalOutput() {
  return StreamOf(STDOUT_FILENO) == kStandardOutput && StreamOf(STDERR_FILENO) == kStandardError;
}

void EmitOutput(Call& call, Stream stream, const char* bytes, size_t size) {
  if (IsBeingDebugged()) return WriteFully(call, stream, bytes, size);
  const replay::OutputPiece piece{stream, static_cast<uint32_t>(size)};
  WriteFully(call, replay::kOutputFd, reinterpret_cast<const char*>(&piece), sizeof piece);
  WriteFully(call, replay::kOutputFd, bytes, size);
}

void TransferOutput(Call& call, int fd, const iovec* parts, size_t size) {
  const Stream stream = TransferStream(call, fd);
  for (; Replaying() && stream != kNoStream && size > 0; ++parts) {
    const size_t part = std::min(size, parts->iov_len);
    EmitOutput(call, stream, static_cast<const char*>(parts->iov_base), part);
    size -= part;
  }
}

void RefuseOnOutput(int fd, const char* operation) {
  if (StreamOf(fd) != kNoStream)
    Abandon("the program did not write its output in order: it called ", operation);
}

// Decompressors skip over runs of zeros when their output is a file.
JB_WRAP(off_t, lseek, kPlain, int fd, off_t offset, int whence) {
  Call call(hook_lseek, JB_CALLER);
  if (!call) return JB_REAL(lseek)(fd, offset, whence);
  const bool skips = whence == SEEK_CUR && offset > 0;
  const off_t result = call.Number(fd).Number(offset).Number(whence).Run([&] {
    const long before = StreamOf(fd) != kNoStream ? Syscall(SYS_lseek, fd, 0, SEEK_CUR) : 0;
    const off_t after = JB_REAL(lseek)(fd, offset, whence);
    if (after >= 0 && after != before && !skips && !(whence == SEEK_END && offset == 0))
      RefuseOnOutput(fd, "lseek");
    return after;
  });
  if (result < 0 || !skips) return result;
  static constinit char zeros[4096] = {};
  const Stream stream = TransferStream(call, fd);
  for (; Replaying() && stream != kNoStream && offset > 0; offset -= sizeof zeros) {
    EmitOutput(call, stream, zeros, std::min<size_t>(offset, sizeof zeros));
  }
  return result;
}
JB_ALIAS(lseek64, lseek);

}  // namespace jankbox::shim
