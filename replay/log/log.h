// A finished replay log. Parsing checks all of it, and is safe on hostile bytes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "events/replay_layout.h"
#include "replay/log/record.h"

namespace jankbox::replay {

// The recorded program, as the log describes it. None of this may be trusted.
struct Program {
  std::string path;
  std::string build_id;  // In hex; empty when it has none.
  std::string machine;   // As uname gives it.
  std::string folder;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::vector<std::string> libraries;  // The libraries that it loaded; some appear more than once.
};

struct Event {
  uint64_t number = 0;  // The program's description is event 0.
  std::string_view operation;
  Record record;
};

class Log {
 public:
  static bool HasMagic(std::string_view start);
  static Result<Log> Parse(std::string bytes);

  std::string_view bytes() const { return *bytes_; }
  const Program& program() const { return program_; }
  events::ReplayEnding ending() const { return header_.ending; }
  const std::string& why_not_replayable() const { return reason_; }
  bool serial() const { return (header_.flags & events::kReplaySerial) != 0; }
  uint64_t event_count() const { return event_count_; }
  uint64_t thread_count() const { return thread_count_; }
  // The checkpoint that replay restores; 0 when the log holds the run from its start.
  uint64_t first_checkpoint() const { return first_checkpoint_.value_or(0); }

  // Stops when `visit` returns false.
  void ForEach(const std::function<bool(const Event&)>& visit) const;
  std::optional<Event> Find(uint64_t number) const;

 private:
  Log() = default;
  Status ReadHeader();
  Status ReadRecords();
  Status AddToSummary(const Event& event);

  std::shared_ptr<const std::string> bytes_;  // The views below point into it.
  events::ReplayFileHeader header_{};
  std::string reason_;
  std::vector<std::string_view> names_;
  std::string_view records_;
  Program program_;
  uint64_t event_count_ = 0;
  uint64_t thread_count_ = 0;
  std::optional<uint64_t> first_checkpoint_;
};

}  // namespace jankbox::replay
