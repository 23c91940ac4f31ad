// A pseudo-terminal for the sandbox. While it lives, our own terminal is raw, so every key passes through.
#pragma once

#include <termios.h>

#include <memory>

#include "base/fd.h"
#include "base/result.h"

namespace jankbox::replay {

// A pseudo-terminal for the sandbox. While it exists, our own terminal is raw, so every key passes through.
class InnerTerminal {
 public:
  // Stdin must be a terminal.
  static Result<std::unique_ptr<InnerTerminal>> Open();
  ~InnerTerminal();

  int our_end() const { return our_end_.get(); }
  Fd TakeInnerEnd() { return std::move(inner_end_); }
  // Passes on what has been typed. Returns false once stdin has ended.
  bool ForwardKeys() const;
  void CopySize() const;

 private:
  InnerTerminal() = default;

  Fd our_end_;
  Fd inner_end_;
  termios original_{};
};

}  // namespace jankbox::replay
