#include "replay/shim/call/table.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <iterator>
#include <span>

#include "replay/shim/call/marshal.h"
#include "replay/shim/dual/early_results.h"
#include "replay/shim/dual/growing_log.h"
#include "replay/shim/io/output.h"
#include "replay/shim/log/tracked_files.h"
#include "replay/shim/log/writer.h"
#include "replay/shim/state.h"

extern "C" [[gnu::weak]] void __tsan_acquire(void* address);
extern "C" [[gnu::weak]] void __tsan_release(void* address);

namespace jankbox::shim {
namespace {

// Threads also order their work through channels: pipes, socket pairs and eventfds. Replay does not really
// use those, so it tells TSan of the order, or TSan would report false races. TSan knows a channel by the
// address of one end's entry in this table, which is indexed by descriptor. Without TSan, or in recording,
// these functions do nothing.
constinit void* channel_of[1024] = {};

bool IsWatched(int fd) {
  return __tsan_acquire != nullptr && Replaying() && static_cast<unsigned>(fd) < std::size(channel_of);
}

void OpenChannel(int one_end, int other_end) {
  if (IsWatched(one_end) && IsWatched(other_end))
    channel_of[one_end] = channel_of[other_end] = &channel_of[one_end];
}

void CloseChannel(int fd) {
  if (IsWatched(fd)) channel_of[fd] = nullptr;
}

void BeforeSending(int fd) {
  if (IsWatched(fd) && channel_of[fd] != nullptr) __tsan_release(channel_of[fd]);
}

void AfterReceiving(int fd) {
  if (IsWatched(fd) && channel_of[fd] != nullptr) __tsan_acquire(channel_of[fd]);
}

// One call that a row describes.
class RowCall {
 public:
  RowCall(Call& call, Hook& hook, const Row& row, const Words& words, long system_call = -1)
      : call_(call), hook_(hook), row_(row), words_(words), system_call_(system_call) {}

  long Run() {
    for (int at = 0; at < kWordCount; ++at) Describe(at);
    if (process.dual && Replaying()) {
      if (const std::optional<long> result = RunAhead(call_, hook_, words_)) return *result;
    }
    if (Has(kWritesTo) && StreamOf(fd()) != kNoStream) call_.WritesOutput();
    if (Has(kReleases)) BeforeSending(fd());
    const bool may_track = process.shipping && (Has(kReadsFile) || Has(kChangesFile));
    FileAccess access(fd(), Has(kReadsFile) ? FileAccess::kRead : FileAccess::kWrite);
    if (may_track) access.Inspect();
    result_ = call_.Run([&] { return Perform(); });
    const bool succeeded = row_.returns == Returns::kCode ? result_ == 0 : result_ >= 0;
    const bool read_from_copy = may_track && succeeded && TransferFileAccess(access) && Has(kReadsFile);
    for (int at = 0; at < kWordCount && !read_from_copy; ++at) {
      const Argument::Kind kind = row_.arguments[at].kind;
      if (kind >= Argument::kData && words_[at] != 0 && succeeded != (kind == Argument::kOutIfFailed))
        Transfer(at);
    }
    if (succeeded) TrackChannels();
    if (!ReturnsText()) return result_;
    return succeeded ? reinterpret_cast<long>(TransferTextResult()) : 0;
  }

 private:
  bool Has(Traits trait) const { return (hook_.traits & trait) != 0; }
  bool ReturnsText() const { return row_.returns >= Returns::kText; }
  int fd() const { return static_cast<int>(words_[0]); }
  template <class T>
  T* Pointer(int at) const {
    return reinterpret_cast<T*>(words_[at]);
  }
  // The upper half of a register that holds an int is arbitrary.
  size_t Count(int at) const {
    return row_.arguments[at].kind == Argument::kLong ? words_[at]
                                                      : std::max(static_cast<int>(words_[at]), 0);
  }

  void Describe(int at) {
    const Argument& argument = row_.arguments[at];
    switch (argument.kind) {
      case Argument::kSignal:
        call_.Sends(static_cast<int>(words_[at]));
        [[fallthrough]];
      case Argument::kInt:
        call_.Number(static_cast<int>(words_[at]));
        break;
      case Argument::kLong:
        // File offsets are left out of a patch's log: they would be most of it, and its results are checked
        // anyway.
        if (!(process.shipping && Has(kAtOffset) && at == 3)) call_.Number(words_[at]);
        break;
      case Argument::kText:
      case Argument::kTemplate:
        call_.Text(last_text_ = Pointer<char>(at));
        break;
      case Argument::kOpenFlags:
        call_.Number(PortableOpenFlags(static_cast<int>(words_[at])));
        break;
      case Argument::kTime:
        if (const auto* time = Pointer<timespec>(at)) call_.Number(time->tv_sec).Number(time->tv_nsec);
        break;
      case Argument::kAddress:
        DescribeAddress(call_, Pointer<sockaddr>(at), Count(at + 1));
        break;
      case Argument::kData:
        call_.Data(Pointer<char>(at), Count(argument.count));
        break;
      case Argument::kDataVector:
        call_.Data(Pointer<iovec>(at), Count(at + 1));
        break;
      case Argument::kOutVector:
        call_.Number(TotalSize(Pointer<iovec>(at), Count(at + 1)));
        break;
      case Argument::kOutSized:
        if (words_[at] != 0 && words_[at + 1] != 0) size_limit_ = *Pointer<socklen_t>(at + 1);
        break;
      case Argument::kPollFds:
        if (words_[at] != 0 && Count(at + 1) > 0) call_.Number(Pointer<pollfd>(at)->fd);
        break;
      default:
        break;
    }
  }

  long Perform() {
    if (process.dual) {
      if (const std::optional<long> result = TakeEarlyResult(hook_, words_)) return *result;
    }
    const Stream stream = StreamOf(fd());
    // Done first, before another thread can be given the number.
    if (Has(kCloses)) SetStream(fd(), kNoStream);
    const long raw = system_call_ < 0 ? CallReal(hook_, words_)
                                      : syscall(system_call_, words_[0], words_[1], words_[2], words_[3],
                                                words_[4], words_[5]);
    const int narrow = static_cast<int>(raw);
    if (Has(kDuplicates)) SetStream(narrow, stream);
    if (Has(kOpensPath)) SetStream(narrow, StreamAt(last_text_));
    if (Has(kWritesAt) && narrow >= 0) RefuseOnOutput(fd(), hook_.symbol);
    if (ReturnsText()) return (text_result_ = reinterpret_cast<char*>(raw)) != nullptr ? 0 : -1;
    if (row_.returns == Returns::kNothing) return 0;
    return row_.returns == Returns::kLong ? raw : narrow;
  }

  void Transfer(int at) {
    const Argument& argument = row_.arguments[at];
    char* bytes = Pointer<char>(at);
    switch (argument.kind) {
      case Argument::kData: {
        const iovec whole{bytes, Count(argument.count)};
        return TransferWritten(&whole, 1);
      }
      case Argument::kDataVector:
        return TransferWritten(Pointer<iovec>(at), Count(at + 1));
      case Argument::kTemplate:
        return call_.Bytes(bytes, std::strlen(bytes));
      case Argument::kOut:
      case Argument::kOutIfFailed:
        return call_.Bytes(bytes, argument.size);
      case Argument::kOutArray:
        return call_.Bytes(bytes, Count(argument.count) * argument.size);
      case Argument::kOutResult:
        return call_.Bytes(bytes, std::min<size_t>(result_, Count(argument.count)) * argument.size);
      case Argument::kOutVector:
        return TransferVector(call_, Pointer<iovec>(at), Count(at + 1), result_);
      case Argument::kOutText:
        return TransferText(call_, bytes, Count(argument.count));
      case Argument::kOutSized:
        return words_[at + 1] == 0 ? void()
                                   : TransferSized(call_, bytes, *Pointer<socklen_t>(at + 1), size_limit_);
      case Argument::kOutStat:
        return TransferStat(call_, *Pointer<struct stat>(at));
      case Argument::kPollFds:
        for (pollfd& entry : std::span(Pointer<pollfd>(at), Count(at + 1))) call_.Value(entry.revents);
        return;
      case Argument::kFdSet:
        return call_.Bytes(bytes, (Count(0) + 63) / 64 * sizeof(uint64_t));
      case Argument::kTextResult:
        text_buffer_ = bytes;
        return;
      default:
        return;
    }
  }

  bool TransferFileAccess(FileAccess& access) {
    const int64_t offset = Has(kAtOffset) ? words_[3] : FileAccess::kAtPosition;
    switch (row_.arguments[1].kind) {
      case Argument::kData:
      case Argument::kOutResult: {
        const iovec whole{Pointer<char>(1), Count(2)};
        return access.Transfer(call_, &whole, 1, result_, offset);
      }
      case Argument::kDataVector:
      case Argument::kOutVector:
        return access.Transfer(call_, Pointer<iovec>(1), Count(2), result_, offset);
      default:
        access.Inspect();
        return access.Transfer(call_, nullptr, 0, 0, offset);
    }
  }

  void TrackChannels() const {
    if (Has(kReadsFrom)) AfterReceiving(fd());
    if (Has(kCloses)) CloseChannel(fd());
    if (!Has(kOpensChannel)) return;
    const Argument* pair = std::ranges::find(row_.arguments, Argument::kOut, &Argument::kind);
    if (pair == std::end(row_.arguments)) return OpenChannel(result_, result_);
    const int* ends = Pointer<int>(pair - row_.arguments);
    OpenChannel(ends[0], ends[1]);
  }

  void TransferWritten(const iovec* parts, size_t count) {
    if (!Has(kWritesTo)) return;
    call_.Require(static_cast<size_t>(result_) <= TotalSize(parts, count));
    TransferOutput(call_, fd(), parts, result_);
  }

  char* TransferTextResult() {
    char* text = call_.String(text_result_);
    if (!Replaying()) return text;
    call_.Require(text != nullptr);
    if (text_buffer_ != nullptr)
      return static_cast<char*>(std::memcpy(text_buffer_, text, std::strlen(text) + 1));
    return row_.returns == Returns::kNewText ? strdup(text) : text;
  }

  Call& call_;
  Hook& hook_;
  const Row& row_;
  const Words& words_;
  long system_call_;
  long result_ = 0;
  socklen_t size_limit_ = 0;
  const char* last_text_ = nullptr;
  char* text_result_ = nullptr;
  char* text_buffer_ = nullptr;
};

}  // namespace

long CallReal(Hook& hook, const Words& words) {
  auto* real = reinterpret_cast<long (*)(long, ...)>(hook.Real());
  return real(words[0], words[1], words[2], words[3], words[4], words[5]);
}

long Interpose(Hook& hook, const Row& row, const Words& words, const void* caller) {
  Call call(hook, caller);
  return call ? RowCall(call, hook, row, words).Run() : CallReal(hook, words);
}

long InterposeSystemCall(Hook& hook, const Row& row, long number, const Words& words) {
  Call call(hook, nullptr);
  return RowCall(call, hook, row, words, number).Run();
}

void Refuse(Hook& hook, const void* caller, std::string_view what) {
  Call call(hook, caller);
  if (!call) return;
  Abandon("the program called ", what);
  call.Run(0);
  call.Require(false, replay::Progress::kCannotRepeat);
}

}  // namespace jankbox::shim
