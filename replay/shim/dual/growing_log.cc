#include "replay/shim/dual/growing_log.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "replay/shim/dual/early_calls.h"
#include "replay/shim/io/output.h"
#include "replay/shim/kernel.h"
#include "replay/shim/log/reader.h"

namespace jankbox::shim {
namespace {

using events::LiveReplayLog;

constexpr size_t kMaxLead = 1 << 16;  // In events.

struct GrowingLog {
  const LiveReplayLog* header = nullptr;
  replay::Mailbox* mailbox = nullptr;
  replay::Progress* progress = nullptr;
  uint64_t offset = 0;  // Of the next record.
  // Digests of the events that the program has finished ahead of the log. Those from `compared` up to
  // `passed` still await their records.
  uint64_t* digests = nullptr;
  uint64_t passed = 0;
  uint64_t compared = 0;
};

constinit GrowingLog growing;
constinit Hook earlier_call("an earlier call");

// The digest is FNV-1a. It leaves out the payload, because an early result came from the device, and the
// device compares the output.
uint64_t DigestOfEvent(std::string_view operation, std::string_view arguments, int64_t result) {
  auto digest = static_cast<uint64_t>(result);
  for (const std::string_view part : {operation, arguments}) {
    for (const char byte : part) digest = (digest ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  }
  return digest;
}

std::string_view NameAt(uint64_t index) {
  std::string_view names = GrowingLogNames();
  for (; index > 0 && !names.empty(); --index) names.remove_prefix(std::strlen(names.data()) + 1);
  return names.empty() ? names : names.data();
}

bool HasUnreadRecord() { return growing.offset < growing.header->commit; }

void ReadNextRecord(replay::Record& record) {
  const char* const start = reinterpret_cast<const char*>(growing.header + 1) + growing.offset;
  replay::Cursor in({start, growing.header->commit - growing.offset});
  if (!ReadRecord(in, record)) Diverge(replay::Progress::kOtherPayload, {earlier_call});
  growing.offset += in.position() - start;
}

// Compares newly arrived records with the events that ran ahead. Returns whether a further record follows
// them.
bool CatchUp() {
  for (replay::Record record; growing.compared < growing.passed; ++growing.compared) {
    if (!HasUnreadRecord()) return false;
    ReadNextRecord(record);
    if (DigestOfEvent(NameAt(record.operation), record.arguments, record.result) !=
        growing.digests[growing.compared % kMaxLead]) {
      growing.progress->events -= growing.passed - growing.compared;
      Diverge(replay::Progress::kRanAhead, {earlier_call});
    }
  }
  return HasUnreadRecord();
}

// What has arrived, as of one moment.
struct Arrivals {
  uint32_t changes = growing.mailbox->changes;
  bool has_ended = growing.header->has_ended != 0;
  bool has_record = CatchUp();

  void AwaitMore() const { Syscall(SYS_futex, &growing.mailbox->changes, FUTEX_WAIT, changes, nullptr); }
};

long WriteAhead(Call& call, const Hook& hook, const Words& words) {
  const iovec whole{reinterpret_cast<void*>(words[1]), static_cast<size_t>(words[2])};
  const auto count = static_cast<size_t>(std::clamp(static_cast<int>(words[2]), 0, IOV_MAX));
  long size = 0;
  for (const iovec& part : hook.operation == "write"
                               ? std::span(&whole, 1)
                               : std::span(reinterpret_cast<const iovec*>(words[1]), count)) {
    EmitOutput(call, static_cast<Stream>(words[0]), static_cast<const char*>(part.iov_base), part.iov_len);
    size += static_cast<long>(part.iov_len);
  }
  return size;
}

long FinishAheadOfLog(Call& call, const Hook& hook, long result) {
  growing.digests[growing.passed++ % kMaxLead] = DigestOfEvent(hook.operation, call.arguments(), result);
  ++growing.progress->events;
  call.FinishWithoutRecord();
  return result;
}

}  // namespace

bool OpenGrowingLog(replay::Progress& progress) {
  const long size = Syscall(SYS_lseek, replay::kGrowingLogFd, 0, SEEK_END);
  if (size <= 0) return false;
  growing.header = reinterpret_cast<LiveReplayLog*>(MapForShim(replay::kGrowingLogFd, size, MAP_SHARED));
  growing.mailbox =
      reinterpret_cast<replay::Mailbox*>(MapForShim(replay::kMailboxFd, sizeof(replay::Mailbox), MAP_SHARED));
  if (growing.header == nullptr || growing.mailbox == nullptr) EndProcess(1);
  growing.progress = &progress;
  growing.digests = static_cast<uint64_t*>(Allocate(kMaxLead * sizeof(uint64_t)));
  return true;
}

bool AwaitGrowingLog(replay::Record& record) {
  for (;;) {
    const Arrivals now;
    if (now.has_record) break;
    if (now.has_ended) return false;
    now.AwaitMore();
  }
  ReadNextRecord(record);
  return true;
}

std::string_view GrowingLogNames() { return {growing.header->names, growing.header->names_size}; }
events::ReplayEnding GrowingLogEnding() { return growing.header->ending; }

std::optional<long> RunAhead(Call& call, Hook& hook, const Words& words) {
  if (growing.mailbox->may_run_ahead == 0 || process.threaded) return std::nullopt;
  std::optional<replay::EarlyCall> early = AsEarlyCall(hook, words);
  if (!early && !IsPlainOutput(hook, words)) return std::nullopt;
  for (bool has_requested = false;;) {
    const Arrivals now;
    if (now.has_record || now.has_ended) return std::nullopt;
    if (growing.passed - growing.compared < kMaxLead) {
      if (!early) return FinishAheadOfLog(call, hook, WriteAhead(call, hook, words));
      early->event = growing.progress->events;
      if (!has_requested) has_requested = Syscall(SYS_write, replay::kRequestFd, &*early, sizeof *early) > 0;
      if (const replay::Mailbox& mailbox = *growing.mailbox; mailbox.answered == early->event) {
        const uint32_t most = early->kind == replay::EarlyCall::kClock ? sizeof(int64_t) : early->parameter;
        return FinishAheadOfLog(call, hook,
                                ApplyEarlyResult(hook, words, {mailbox.bytes, std::min(mailbox.size, most)}));
      }
    }
    now.AwaitMore();
  }
}

}  // namespace jankbox::shim
