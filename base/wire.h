// A compact binary form for plain structs, for messages between our own processes.
//
// A struct takes part by listing its members in JB_WIRE_FIELDS. Integers are varints; strings, lists
// and structs start with their length. Members may be appended to a struct: an older reader skips
// them, and a newer one leaves them at their defaults. Decoding is safe on hostile bytes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#define JB_WIRE_FIELDS(...)                           \
  auto WireFields() { return std::tie(__VA_ARGS__); } \
  auto WireFields() const { return std::tie(__VA_ARGS__); }

namespace jankbox::wire {

template <class T>
concept Struct = requires(T value) {
  value.WireFields();
};

class Encoder {
 public:
  std::string Take() && { return std::move(bytes_); }

  void Put(const std::string& text) {
    PutVarint(text.size());
    bytes_ += text;
  }
  template <class T>
  requires std::is_integral_v<T> || std::is_enum_v<T>
  void Put(T value) {
    if constexpr (std::is_signed_v<T>) {
      PutVarint((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(int64_t{value} >> 63));
    } else {
      PutVarint(static_cast<uint64_t>(value));
    }
  }
  template <class T>
  void Put(const std::optional<T>& value) {
    Put(value.has_value());
    if (value) Put(*value);
  }
  template <class T>
  void Put(const std::vector<T>& items) {
    PutVarint(items.size());
    for (const T& item : items) Put(item);
  }
  template <class K, class V>
  void Put(const std::map<K, V>& items) {
    PutVarint(items.size());
    for (const auto& [key, value] : items) {
      Put(key);
      Put(value);
    }
  }
  template <class... T>
  void Put(const std::variant<T...>& choice) {
    PutVarint(choice.index());
    std::visit([this](const auto& value) { this->Put(value); }, choice);
  }
  template <Struct T>
  void Put(const T& value) {
    Encoder members;
    std::apply([&](const auto&... member) { (members.Put(member), ...); }, value.WireFields());
    Put(members.bytes_);
  }

 private:
  void PutVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
  }

  std::string bytes_;
};

// Each Get returns false on bytes that do not fit the type.
class Decoder {
 public:
  explicit Decoder(std::string_view bytes) : rest_(bytes) {}

  bool done() const { return rest_.empty(); }

  bool Get(std::string& text) {
    std::string_view bytes;
    if (!GetSized(bytes)) return false;
    text = bytes;
    return true;
  }
  template <class T>
  requires std::is_integral_v<T> || std::is_enum_v<T>
  bool Get(T& value) {
    uint64_t raw = 0;
    if (!GetVarint(raw)) return false;
    if constexpr (std::is_signed_v<T>) raw = (raw >> 1) ^ (0 - (raw & 1));
    value = static_cast<T>(raw);
    return static_cast<uint64_t>(value) == raw;
  }
  template <class T>
  bool Get(std::optional<T>& value) {
    bool present = false;
    value.reset();
    if (!Get(present)) return false;
    if (!present) return true;
    value = T{};
    return Get(*value);
  }
  template <class T>
  bool Get(std::vector<T>& items) {
    uint64_t count = 0;
    if (!GetVarint(count)) return false;
    for (items.clear(); count > 0; --count) {
      items.push_back(T{});
      if (!Get(items.back())) return false;
    }
    return true;
  }
  template <class K, class V>
  bool Get(std::map<K, V>& items) {
    uint64_t count = 0;
    if (!GetVarint(count)) return false;
    for (items.clear(); count > 0; --count) {
      K key{};
      if (!Get(key) || !Get(items[key])) return false;
    }
    return true;
  }
  template <class... T>
  bool Get(std::variant<T...>& choice) {
    uint64_t wanted = 0;
    uint64_t index = 0;
    return GetVarint(wanted) && ((index++ == wanted && Get(std::get<T>(choice = T{}))) || ...);
  }
  template <Struct T>
  bool Get(T& value) {
    std::string_view bytes;
    if (!GetSized(bytes)) return false;
    Decoder members(bytes);
    return std::apply([&](auto&... member) { return ((members.done() || members.Get(member)) && ...); },
                      value.WireFields());
  }

 private:
  bool GetVarint(uint64_t& value) {
    value = 0;
    for (int shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(rest_.front());
      rest_.remove_prefix(1);
      value |= uint64_t{byte & 0x7Fu} << shift;
      if (byte < 0x80) return true;
    }
    return false;
  }
  bool GetSized(std::string_view& bytes) {
    uint64_t size = 0;
    if (!GetVarint(size) || size > rest_.size()) return false;
    bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return true;
  }

  std::string_view rest_;
};

template <class T>
std::string Encode(const T& value) {
  Encoder encoder;
  encoder.Put(value);
  return std::move(encoder).Take();
}

template <class T>
std::optional<T> Decode(std::string_view bytes) {
  Decoder decoder(bytes);
  T value{};
  if (!decoder.Get(value) || !decoder.done()) return std::nullopt;
  return value;
}

}  // namespace jankbox::wire
