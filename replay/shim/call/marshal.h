// Arguments and payloads whose form in memory would not do for a log: it has padding or pointers, or differs
// among architectures.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>

#include "replay/shim/call/call.h"

namespace jankbox::shim {

// Convert open flags between this architecture's bits and the log's.
int64_t PortableOpenFlags(int flags);
int NativeOpenFlags(int64_t flags);

void DescribeAddress(Call& call, const sockaddr* address, socklen_t size);
size_t TotalSize(const iovec* parts, size_t count);

void TransferStat(Call& call, struct stat& status);
// Transfers the first `size` bytes of `parts`, or all of them if there are fewer.
void TransferVector(Call& call, const iovec* parts, size_t count, size_t size);
// `limit` is what `size` held before the call.
void TransferSized(Call& call, void* bytes, socklen_t& size, socklen_t limit);
void TransferText(Call& call, char* text, size_t limit);

}  // namespace jankbox::shim
