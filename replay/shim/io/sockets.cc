// Sockets, and waiting for descriptors with poll, select and epoll.
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>

#include <algorithm>
#include <span>

#include "replay/shim/call/marshal.h"
#include "replay/shim/call/table.h"
#include "replay/shim/io/output.h"
#include "replay/shim/kernel.h"
#include "replay/shim/log/writer.h"

namespace jankbox::shim {
namespace {

using SocketPair = int[2];

// What epoll hands back is often a pointer, which means nothing in another run. So the log names the
// descriptor, and each run remembers what the program attached to it.
class EpollData {
 public:
  void Set(int epoll, int fd, uint64_t data) {
    lock_.Take();
    Entry* entry = Find([&](const Entry& known) { return known.epoll == epoll && known.fd == fd; });
    if (entry == nullptr && count_ < std::size(entries_)) entry = &entries_[count_++];
    // The newest goes last, since an older entry may hold the same pointer, freed and used again.
    if (entry != nullptr) *std::copy(entry + 1, entries_ + count_, entry) = {epoll, fd, data};
    lock_.Release();
    if (entry == nullptr) Abandon("the program gave epoll more than 16384 descriptors");
  }

  void Transfer(Call& call, int epoll, epoll_event& event) {
    lock_.Take();
    const Entry* entry = Replaying() ? nullptr : Find([&](const Entry& known) {
      return known.epoll == epoll && known.data == event.data.u64;
    });
    const int64_t fd = call.Transfer(entry != nullptr ? entry->fd : -1);
    if (Replaying()) entry = Find([&](const Entry& known) { return known.epoll == epoll && known.fd == fd; });
    // A descriptor from before a checkpoint has no entry. Its data is good if it is not a pointer.
    const uint64_t logged = call.Transfer(Replaying() ? 0 : event.data.u64);
    event.data.u64 = entry != nullptr ? entry->data : logged;
    event.events = call.Transfer(Replaying() ? 0 : event.events);
    lock_.Release();
  }

 private:
  struct Entry {
    int epoll;
    int fd;
    uint64_t data;
  };

  template <class Matches>
  Entry* Find(Matches matches) {
    for (size_t at = count_; at-- > 0;) {
      if (matches(entries_[at])) return &entries_[at];
    }
    return nullptr;
  }

  Lock lock_;
  size_t count_ = 0;
  Entry entries_[16384] = {};
};

constinit EpollData epoll_data;

long WaitForEpoll(Hook& hook, const Words& words, const void* caller) {
  Call call(hook, caller);
  if (!call) return CallReal(hook, words);
  const int epoll = static_cast<int>(words[0]);
  const int limit = static_cast<int>(words[2]);
  const long count =
      call.Number(epoll).Number(limit).Run([&] { return static_cast<int>(CallReal(hook, words)); });
  call.Require(count <= limit);
  for (long at = 0; at < count; ++at)
    epoll_data.Transfer(call, epoll, reinterpret_cast<epoll_event*>(words[1])[at]);
  return count;
}

void TransferMessage(Call& call, msghdr& message, const msghdr& before, size_t size) {
  TransferVector(call, message.msg_iov, message.msg_iovlen, size);
  if (message.msg_name != nullptr)
    TransferSized(call, message.msg_name, message.msg_namelen, before.msg_namelen);
  call.Value(message.msg_controllen);
  call.Bytes(message.msg_control, std::min(message.msg_controllen, before.msg_controllen));
  call.Value(message.msg_flags);
}

}  // namespace

JB_ROW(socket, kPlain, kInt, Int, Int, Int);
JB_ROW(socketpair, kOpensChannel, kInt, Int, Int, Int, Out<SocketPair>);
JB_ROW(bind, kPlain, kInt, Int, Address, Int);
JB_ROW(listen, kPlain, kInt, Int, Int);
JB_ROW(connect, kBlocks | kReleases, kInt, Int, Address, Int);
JB_ROW(accept, kBlocks, kInt, Int, OutSized);
JB_ROW(accept4, kBlocks, kInt, Int, OutSized, Ignored, Int);
JB_ROW(shutdown, kReleases, kInt, Int, Int);
JB_ROW(getsockname, kPlain, kInt, Int, OutSized);
JB_ROW(getpeername, kPlain, kInt, Int, OutSized);
JB_ROW(getsockopt, kPlain, kInt, Int, Int, Int, OutSized);
JB_ROW(setsockopt, kPlain, kInt, Int, Int, Int);
JB_ROW(sockatmark, kPlain, kInt, Int);
JB_ROW(send, kWrites, kLong, Int, Data(2), Long, Int);
JB_ROW(sendto, kWrites, kLong, Int, Data(2), Long, Int, Address, Int);
JB_ROW(recv, kReads, kLong, Int, OutResult(2), Long);
JB_ROW(__recv_chk, kReads, kLong, Int, OutResult(2), Long);
JB_ROW(recvfrom, kReads, kLong, Int, OutResult(2), Long, Int, OutSized);

// This function's seven arguments are too many for a row.
JB_WRAP(long, __recvfrom_chk, kPlain, int fd, void* buffer, size_t size, size_t capacity, int flags,
        sockaddr* from, socklen_t* from_size) {
  if (size > capacity) return JB_REAL(__recvfrom_chk)(fd, buffer, size, capacity, flags, from, from_size);
  return recvfrom(fd, buffer, size, flags, from, from_size);
}

JB_WRAP(long, sendmsg, kWrites, int fd, const msghdr* message, int flags) {
  const auto real = [&] { return JB_REAL(sendmsg)(fd, message, flags); };
  Call call(hook_sendmsg, JB_CALLER);
  if (!call) return real();
  if (StreamOf(fd) != kNoStream) call.WritesOutput();
  const long sent = call.Number(fd).Data(message->msg_iov, message->msg_iovlen).Number(flags).Run(real);
  if (sent < 0) return sent;
  call.Require(static_cast<size_t>(sent) <= TotalSize(message->msg_iov, message->msg_iovlen));
  TransferOutput(call, fd, message->msg_iov, sent);
  return sent;
}

JB_WRAP(long, recvmsg, kBlocks, int fd, msghdr* message, int flags) {
  const auto real = [&] { return JB_REAL(recvmsg)(fd, message, flags); };
  Call call(hook_recvmsg, JB_CALLER);
  if (!call) return real();
  const msghdr before = *message;
  const long size =
      call.Number(fd).Number(TotalSize(before.msg_iov, before.msg_iovlen)).Number(flags).Run(real);
  if (size >= 0) TransferMessage(call, *message, before, size);
  return size;
}

JB_WRAP(int, sendmmsg, kPlain, int fd, mmsghdr* messages, unsigned count, int flags) {
  unsigned done = 0;
  for (long sent = 0; done < count && (sent = jb_sendmsg(fd, &messages[done].msg_hdr, flags)) >= 0; ++done) {
    messages[done].msg_len = sent;
  }
  return done > 0 || count == 0 ? static_cast<int>(done) : -1;
}

JB_WRAP(int, recvmmsg, kPlain, int fd, mmsghdr* messages, unsigned count, int flags, timespec* timeout) {
  if (timeout != nullptr) {
    Refuse(hook_recvmmsg, JB_CALLER, "recvmmsg with a timeout");
    return JB_REAL(recvmmsg)(fd, messages, count, flags, timeout);
  }
  unsigned done = 0;
  for (; done < count; ++done) {
    const int waiting = done > 0 && (flags & MSG_WAITFORONE) != 0 ? MSG_DONTWAIT : 0;
    const long size = jb_recvmsg(fd, &messages[done].msg_hdr, (flags & ~MSG_WAITFORONE) | waiting);
    if (size < 0) break;
    messages[done].msg_len = size;
  }
  return done > 0 || count == 0 ? static_cast<int>(done) : -1;
}

JB_ROW(poll, kBlocks, kInt, PollFds, Long, Int);
JB_ROW(__poll_chk, kBlocks, kInt, PollFds, Long, Int);
JB_ROW(ppoll, kBlocks, kInt, PollFds, Long, Time);
JB_ROW(__ppoll_chk, kBlocks, kInt, PollFds, Long, Time);
JB_ROW(select, kBlocks, kInt, Int, FdSet, FdSet, FdSet, Out<timeval>);
JB_ROW(pselect, kBlocks, kInt, Int, FdSet, FdSet, FdSet, Time);
JB_ROW(epoll_create, kPlain, kInt, Int);
JB_ROW(epoll_create1, kPlain, kInt, Int);

JB_WRAP(int, epoll_ctl, kReleases, int epoll, int operation, int fd, epoll_event* event) {
  const auto real = [&] { return JB_REAL(epoll_ctl)(epoll, operation, fd, event); };
  Call call(hook_epoll_ctl, JB_CALLER);
  if (!call) return real();
  call.Number(epoll).Number(operation).Number(fd);
  if (operation != EPOLL_CTL_DEL && event != nullptr) {
    call.Number(event->events);
    // This comes before the real call, since another thread may get the event at once.
    epoll_data.Set(epoll, fd, event->data.u64);
  }
  return call.Run(real);
}

JB_WRAP(long, epoll_wait, kBlocks, JB_WORDS) {
  return WaitForEpoll(hook_epoll_wait, {a, b, c, d, e, f}, JB_CALLER);
}
JB_WRAP(long, epoll_pwait, kBlocks, JB_WORDS) {
  return WaitForEpoll(hook_epoll_pwait, {a, b, c, d, e, f}, JB_CALLER);
}
JB_WRAP(long, epoll_pwait2, kBlocks, JB_WORDS) {
  return WaitForEpoll(hook_epoll_pwait2, {a, b, c, d, e, f}, JB_CALLER);
}

}  // namespace jankbox::shim
