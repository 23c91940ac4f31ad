// The encoding of one record, shared by the shim and the reader; see docs/reference/replay-log.md. Decoding
// is safe on hostile bytes, and nothing here allocates.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace jankbox::replay {

inline constexpr size_t kMaxVarint = 10;
inline constexpr uint32_t kMainThread = 1;

// The first byte of each of a call's arguments. A byte of kSmallNumbers or more is the number `byte -
// kSmallNumbers`.
enum class Tag : uint8_t { kNull, kNumber, kText, kData, kSmallNumbers };

constexpr uint64_t Zigzag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63);
}
constexpr int64_t FromZigzag(uint64_t raw) { return static_cast<int64_t>((raw >> 1) ^ (0 - (raw & 1))); }

inline char* PutVarint(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

// Reads values from a byte range. Once a read fails, ok() is false and every later read returns zero or
// nothing.
class Cursor {
 public:
  constexpr Cursor() = default;
  explicit Cursor(std::string_view bytes) : at_(bytes.data()), end_(at_ + bytes.size()) {}

  bool ok() const { return ok_; }
  bool empty() const { return at_ == end_; }
  const char* position() const { return at_; }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(*at_++);
      value |= uint64_t{byte & 0x7Fu} << shift;
      if (byte < 0x80) return value;
    }
    Fail();
    return 0;
  }

  std::string_view Bytes(uint64_t size) {
    if (size > static_cast<uint64_t>(end_ - at_)) {
      Fail();
      return {};
    }
    at_ += size;
    return {at_ - size, static_cast<size_t>(size)};
  }

  // Reads the next item of a payload. Returns false at the payload's end.
  bool Item(std::string_view& item) {
    const uint64_t size_and_one = Varint();
    item = size_and_one == 0 ? std::string_view() : Bytes(size_and_one - 1);
    return size_and_one != 0 && ok_;
  }

 private:
  void Fail() {
    ok_ = false;
    at_ = end_;
  }

  const char* at_ = nullptr;
  const char* end_ = nullptr;
  bool ok_ = true;
};

struct Record {
  uint64_t thread = 0;
  uint64_t operation = 0;
  std::string_view arguments;
  int64_t result = 0;
  uint64_t error = 0;  // What the call left in errno; 0 if it left it alone.
  std::string_view payload;
};

inline bool ReadRecord(Cursor& in, Record& record) {
  record.thread = in.Varint();
  record.operation = in.Varint();
  record.arguments = in.Bytes(in.Varint());
  record.result = FromZigzag(in.Varint());
  record.error = in.Varint();
  const char* payload = in.position();
  for (std::string_view item; in.Item(item);) continue;
  record.payload = {payload, static_cast<size_t>(in.position() - payload)};
  return in.ok();
}

}  // namespace jankbox::replay
