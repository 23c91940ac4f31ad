// The program's standard output and error, which are the only writes that replay performs. Recording tracks
// which descriptors refer to those two streams, and logs the stream of each write.
#pragma once

#include <sys/uio.h>

#include <cstddef>

namespace jankbox::shim {

class Call;

enum Stream : unsigned char { kNoStream, kStandardOutput, kStandardError };

Stream StreamOf(int fd);
void SetStream(int fd, Stream stream);
// Returns the stream that a path such as /dev/stdout refers to.
Stream StreamAt(const char* path);

bool HasWrittenOutput();
// Whether descriptors 1 and 2 are still the ones that the program began with.
bool HasOriginalOutput();

// In replay, hands output to the runner.
void EmitOutput(Call& call, Stream stream, const char* bytes, size_t size);
// Ends the payload of a call that wrote the first `size` bytes of `parts` to `fd`.
void TransferOutput(Call& call, int fd, const iovec* parts, size_t size);
// Abandons the log if `fd` refers to standard output or error.
void RefuseOnOutput(int fd, const char* operation);

}  // namespace jankbox::shim
