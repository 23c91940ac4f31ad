// Files that live in memory alone (memfds), and mappings. Raw recordings pass between processes this
// way, so that they never reach a disk.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>

#include "base/fd.h"
#include "base/result.h"

namespace jankbox {

// Makes an empty file that can grow and can later be sealed.
Result<Fd> MakeMemoryFile(const char* name);
// Makes a sparse, zero-filled file. Its size is sealed, so no process can shrink it and make another
// process's mapping fault.
Result<Fd> MakeFixedMemoryFile(const char* name, size_t size);
// Returns whether `fd`, which came from another process, is a fixed-size file of at least `size` bytes.
bool IsFixedMemoryFile(int fd, size_t size);

// Makes the content final, and rewinds the descriptor.
Status SealMemoryFile(int fd);
Result<Fd> MakeSealedMemoryFile(const char* name, std::string_view content);

// Owns a mapping of a file, which is kept out of core dumps.
class Mapping {
 public:
  static Result<Mapping> ReadWrite(int fd, size_t size);
  static Result<Mapping> ReadWholeFile(int fd);

  Mapping() = default;
  Mapping(Mapping&& other) noexcept { *this = std::move(other); }
  Mapping& operator=(Mapping&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  char* data() const { return data_; }
  size_t size() const { return size_; }
  std::string_view bytes() const { return {data_, size_}; }

 private:
  static Result<Mapping> Map(int fd, size_t size, int protection, int flags);

  char* data_ = nullptr;
  size_t size_ = 0;
};

}  // namespace jankbox
