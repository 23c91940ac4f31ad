// Where the agent's sources write their records: the pool, or a listener for `jankbox record`.
#pragma once

#include <cstdint>

#include "buffer/writer.h"
#include "events/record_codec.h"

namespace jankbox::agent {

class RecordListener {
 public:
  virtual ~RecordListener() = default;
  virtual void OnRecord(const uint64_t* words, Nanos time) = 0;
};

class RecordSink {
 public:
  RecordSink() = default;
  explicit RecordSink(const buffer::Writer& writer) : writer_(writer) {}
  explicit RecordSink(RecordListener& listener) : listener_(&listener) {}

  // Flattening lets the compiler reduce the record's layout to constant shifts.
  template <class Record>
  [[gnu::flatten]] void Write(const Record& record, Nanos time) {
    const auto words = events::Encode(record, time);
    if (listener_ != nullptr) [[unlikely]]
      return listener_->OnRecord(words.data(), time);
    // A damaged pool makes every write slow as well as useless, so stop writing after one failure.
    if (dropped_ != 0 || !writer_.Write(words)) ++dropped_;
  }

  uint64_t dropped() const { return dropped_; }
  bool uses_rseq() const { return writer_.UsesRseq(); }

 private:
  buffer::Writer writer_;
  RecordListener* listener_ = nullptr;
  uint64_t dropped_ = 0;
};

}  // namespace jankbox::agent
