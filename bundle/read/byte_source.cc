#include "bundle/read/byte_source.h"

#include <sys/stat.h>

#include <memory>
#include <utility>

#include "base/files.h"

namespace jankbox::bundle {

ByteSource MemorySource(std::string_view bytes) {
  return [bytes]() mutable -> Result<std::string_view> { return std::exchange(bytes, {}); };
}

Result<ByteSource> FileSource(const std::string& path) {
  struct OpenBundle {
    Fd fd;
    char piece[64 * kKiB];
  };
  const auto file = std::make_shared<OpenBundle>();
  file->fd.Reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat facts;
  if (!file->fd || fstat(file->fd.get(), &facts) != 0) {
    Error error = FailErrno("cannot open it");
    error.message += error.system_code == EACCES ? "; run as a user who may read it" : "; check the path";
    return error;
  }
  if (S_ISDIR(facts.st_mode)) return Error{"it is a folder; name a bundle's .tar file", EISDIR};
  return ByteSource([file]() -> Result<std::string_view> {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file->fd.get(), file->piece, sizeof file->piece));
    if (size < 0) return FailErrno("cannot read it");
    return std::string_view(file->piece, size);
  });
}

}  // namespace jankbox::bundle
