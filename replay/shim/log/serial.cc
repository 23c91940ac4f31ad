#include "replay/shim/log/serial.h"

#include "replay/shim/kernel.h"
#include "replay/shim/log/writer.h"
#include "replay/shim/state.h"

namespace jankbox::shim {
namespace {

constexpr int kTurnTimeoutSeconds = 10;
constexpr uint32_t kCallsPerTurn = 64;

// A ticket lock, so that no thread starves.
constinit std::atomic<uint32_t> next_ticket{0};
constinit std::atomic<uint32_t> now_serving{0};
constinit std::atomic<uint32_t> calls_made{0};

void WaitForTicket(uint32_t ticket) {
  timespec deadline{};
  uint32_t calls_seen = 0;
  for (uint32_t serving = 0; (serving = now_serving) != ticket && !IsAbandoned();) {
    if (deadline.tv_sec == 0 || calls_seen != calls_made) {
      calls_seen = calls_made;
      deadline = SecondsFromNow(kTurnTimeoutSeconds);
    } else if (HasPassed(deadline)) {
      return Abandon(
          "in serial mode one thread held up the others for 10 s without a call, as a spin loop does");
    }
    WaitWhile(now_serving, serving, MaskOf(ticket), &deadline);
  }
}

}  // namespace

void TakeTurn() {
  if (!process.serial || self.has_turn || IsAbandoned()) return;
  WaitForTicket(next_ticket++);
  self.has_turn = true;
  ++calls_made;
}

void GiveUpTurn() {
  if (!self.has_turn) return;
  self.has_turn = false;
  const uint32_t next = ++now_serving;
  if (next != next_ticket) Wake(now_serving, MaskOf(next));
}

void ShareTurn() {
  if (self.has_turn && ++calls_made % kCallsPerTurn == 0 && next_ticket - now_serving > 1) GiveUpTurn();
}

void LetAllThreadsRun() {
  ++now_serving;
  Wake(now_serving);
}

}  // namespace jankbox::shim
