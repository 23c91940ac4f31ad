// Makes one stream of output from the device's copy and the server's. It does no I/O.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace jankbox::replay {

class OutputMerger {
 public:
  enum class Side : uint8_t { kDevice, kServer };
  // Bytes that were shown from the server's copy, and that differ from the device's.
  struct WrongBytes {
    uint64_t offset = 0;
    uint64_t size = 0;
  };

  // With `wait_for_both`, a byte is shown once both sides have written it; otherwise once either has.
  explicit OutputMerger(bool wait_for_both) : wait_for_both_(wait_for_both) {}

  // Returns the part of `bytes` to show now. After the first difference, only the device's copy counts.
  std::string_view Add(Side side, std::string_view bytes);
  // The device's copy is complete, so whatever the server has beyond it is a difference.
  void EndDevice();
  // Ignores any further output of the server. What it has already sent is still compared.
  void DropServer();
  // Call this when the server has passed the whole run. Returns the withheld bytes, and withholds no more.
  std::string Release();

  bool differs() const { return differs_; }
  const std::optional<WrongBytes>& wrong() const { return wrong_; }
  // Returns how many bytes of `side` are kept because the other side has not written them yet.
  uint64_t lead(Side side) const { return side == leader_ ? lead_.size() - lead_start_ : 0; }
  uint64_t shown_from(Side side) const {
    return side == Side::kDevice ? shown_from_device_ : shown_from_server_;
  }
  uint64_t withheld() const { return wait_for_both_ ? device_size_ - matched_ : 0; }

 private:
  size_t Match(std::string_view bytes);
  void NoteDifference();
  void ForgetLead();

  bool wait_for_both_;
  bool has_server_ = true;
  bool device_ended_ = false;
  bool differs_ = false;
  Side leader_ = Side::kDevice;
  std::string lead_;
  size_t lead_start_ = 0;
  uint64_t matched_ = 0;
  uint64_t device_size_ = 0;
  uint64_t shown_from_device_ = 0;
  uint64_t shown_from_server_ = 0;
  std::optional<WrongBytes> wrong_;
};

}  // namespace jankbox::replay
