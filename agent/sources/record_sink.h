#pragma once

#include <cstdint>

#include "buffer/writer.h"
#include "events/record_codec.h"

namespace jankbox::agent {

// Where the agent's sources put their records: the pool.
class RecordSink {
 public:
  RecordSink() = default;
  explicit RecordSink(const buffer::Writer& writer) : writer_(writer) {}

  // Flattened, since only then does the record's layout fold into shifts.
  template <class Record>
  [[gnu::flatten]] void Write(const Record& record, Nanos time) {
    // A damaged pool makes every write slow as well as useless, so one failure ends the trying.
    if (dropped_ != 0 || !writer_.Write(events::Encode(record, time))) ++dropped_;
  }

  uint64_t dropped() const { return dropped_; }
  bool uses_rseq() const { return writer_.UsesRseq(); }

 private:
  buffer::Writer writer_;
  uint64_t dropped_ = 0;
};

}  // namespace jankbox::agent
