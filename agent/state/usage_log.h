// The usage that the server has not confirmed yet: the open period, and the final ones before it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "protocol/health.h"

namespace jankbox::agent {

class UsageLog {
 public:
  // Makes the open period final. Returns how many periods were dropped to keep the log small.
  uint64_t Begin(protocol::UsagePeriod period);
  const protocol::UsagePeriod& open() const { return open_; }

  void CountRecorded(Nanos duration) { open_.recorded += duration; }
  void CountCapture() { ++open_.captures; }
  void CountFrames(const std::string& app, uint64_t frames) { TotalsOf(app).frames += frames; }
  void CountSuppressed(const std::string& app) { ++TotalsOf(app).suppressed; }

  // As Health::periods.
  std::vector<protocol::UsagePeriod> ToSend() const;
  void Forget(const std::vector<std::string>& final_ids);

 private:
  events::AppTotals& TotalsOf(const std::string& app);

  protocol::UsagePeriod open_;
  std::vector<protocol::UsagePeriod> final_;

 public:
  JB_WIRE_FIELDS(open_, final_)
};

}  // namespace jankbox::agent
