// Turns one thread's begin and end markers into the records that the SDK would have written for the same
// slices and frames. The agent uses it for live markers, and the importer for those of a trace.
//
// Each method calls `emit(record)` for every record that results: a SliceBegin, SliceEnd, FrameBegin,
// FrameEnd or FrameCancel with the given origin.
#pragma once

#include <cstdint>
#include <optional>

#include "events/records.h"

namespace jankbox::events {

class MarkerStack {
 public:
  // The depth counts the open frame and all open slices.
  uint64_t depth() const { return depth_; }
  const std::optional<FrameBegin>& frame() const { return frame_; }

  void BeginSlice(const AppOrigin& origin, auto emit) {
    ++depth_;
    emit(SliceBegin{origin});
  }

  void BeginFrame(const FrameBegin& frame, auto emit) {
    // Frames do not nest, so if one is still open, some end marker inside it was never written.
    while (frame_) Close<FrameCancel>(frame.origin, emit);
    frame_ = frame;
    frame_depth_ = ++depth_;
    emit(frame);
  }

  // Ends the innermost slice or frame. If nothing is open, this ends a slice whose begin was not seen.
  void End(const AppOrigin& origin, auto emit) { Close<FrameEnd>(origin, emit); }

  // Ends all that is open, for when markers may have been lost. An open frame is cancelled, since the moment
  // of its end is not known.
  void CancelAll(const AppOrigin& origin, auto emit) {
    while (depth_ > 0) Close<FrameCancel>(origin, emit);
  }

 private:
  template <class FrameRecord>
  void Close(const AppOrigin& origin, auto& emit) {
    if (frame_ && depth_ == frame_depth_) {
      emit(FrameRecord{origin, frame_->frame, frame_->intended_start, frame_->budget});
      frame_.reset();
    } else {
      emit(SliceEnd{origin});
    }
    if (depth_ > 0) --depth_;
  }

  uint64_t depth_ = 0;
  uint64_t frame_depth_ = 0;
  std::optional<FrameBegin> frame_;
};

}  // namespace jankbox::events
