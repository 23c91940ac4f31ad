// Events as a kernel would lay them out, and a sink that keeps what is decoded from them.
#pragma once

#include <gtest/gtest.h>

#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "agent/sources/ftrace/event_format.h"
#include "agent/sources/record_sink.h"
#include "base/format.h"
#include "base/text.h"

namespace jankbox::agent {

// Finds fields in the format file's own text, so that it shares no mistake with the parser under test.
class RawEventWriter {
 public:
  explicit RawEventWriter(std::string format) : format_(std::move(format)) {
    Set("common_type", NumberAfter("ID: ", 0));
  }

  bool Has(std::string_view field) const { return PlaceOf(field) != std::string::npos; }

  RawEventWriter& Set(std::string_view field, uint64_t value) {
    const auto [offset, size] = Extent(field);
    memcpy(&bytes_[offset], &value, std::min(size, sizeof value));
    return *this;
  }

  RawEventWriter& SetText(std::string_view field, const std::string& text) {
    if (format_.find(Format("__data_loc char[] {};", field)) == std::string::npos) {
      bytes_.replace(Extent(field).first, text.size() + 1, text.c_str(), text.size() + 1);
      return *this;
    }
    Set(field, (text.size() + 1) << 16 | bytes_.size());
    bytes_.append(text.c_str(), text.size() + 1);
    return *this;
  }

  RawEvent bytes() const { return bytes_; }

 private:
  size_t PlaceOf(std::string_view field) const {
    return std::min(format_.find(Format(" {};", field)), format_.find(Format(" {}[", field)));
  }
  size_t NumberAfter(std::string_view key, size_t from) const {
    return std::stoul(format_.substr(format_.find(key, from) + key.size()));
  }
  std::pair<size_t, size_t> Extent(std::string_view field) const {
    EXPECT_TRUE(Has(field)) << field;
    const size_t line = format_.find("offset:", PlaceOf(field));
    return {NumberAfter("offset:", line), NumberAfter("size:", line)};
  }

  std::string format_;
  std::string bytes_ = std::string(128, '\x5A');  // Not zeros, so that a field read too wide shows.
};

// A format file from declarations such as "u64 ino/8", each with its size, after the usual common fields.
inline std::string FormatFile(int id, const std::vector<std::string>& fields,
                              std::string_view print_format = "\"\"") {
  std::string text = Format("name: event\nID: {}\nformat:\n", id);
  size_t offset = 0;
  const auto add = [&](std::string_view field) {
    const size_t slash = field.find('/');
    const size_t size = ParseNumber<size_t>(field.substr(slash + 1)).value();
    if (field[slash - 1] != ']') offset = (offset + size - 1) / size * size;
    text += Format("\tfield:{};\toffset:{};\tsize:{};\tsigned:0;\n", field.substr(0, slash), offset, size);
    offset += size;
  };
  for (const char* common : {"unsigned short common_type/2", "unsigned char common_flags/1",
                             "unsigned char common_preempt_count/1", "int common_pid/4"}) {
    add(common);
  }
  text += "\n";
  for (const std::string& field : fields) add(field);
  return text + Format("\nprint fmt: {}\n", print_format);
}

// A format file for sched_switch. `letters` names the task states from the lowest bit up. An older kernel
// writes them in decimal and gives the flag for "preempted" as a number. A newer one, for which
// `preempted` is 0, writes them in hex and gives that flag as an expression.
inline std::string SwitchFormatFile(int id, int long_bytes, std::string_view letters, int preempted) {
  std::string states;
  for (size_t bit = 0; bit < letters.size(); ++bit) {
    const std::string number = preempted != 0 ? Format("{}", 1 << bit) : Format("0x{:04x}", 1 << bit);
    states += ", { " + number + ", \"" + letters[bit] + "\" }";
  }
  const std::string flag = preempted != 0 ? std::to_string(preempted) : "(0x0080 << 1)";
  return FormatFile(id,
                    {"char prev_comm[16]/16", "pid_t prev_pid/4", "int prev_prio/4",
                     Format("long prev_state/{}", long_bytes), "char next_comm[16]/16", "pid_t next_pid/4",
                     "int next_prio/4"},
                    R"("prev_state=%s%s", __print_flags(REC->prev_state, "|")" + states +
                        "), REC->prev_state & " + flag + R"( ? "+" : "")");
}

template <class Wanted>
class KeptRecords : public RecordListener {
 public:
  void OnRecord(const uint64_t* words, Nanos /*time*/) override {
    if (events::KindOf(words[0]) == Wanted::kKind) all.push_back(events::Decode<Wanted>(words));
  }

  std::vector<Wanted> all;
};

}  // namespace jankbox::agent
