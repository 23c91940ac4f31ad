#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <string>

#include "agent/sources/ftrace/event_format.h"
#include "agent/sources/proc/proc_stat.h"
#include "tests/support/results.h"

namespace jankbox::agent {
namespace {

RC_GTEST_PROP(ProcStat, NoNameMovesAField, (uint32_t pid, uint32_t ppid, uint32_t ticks, uint64_t pages)) {
  const auto name = *rc::gen::container<std::string>(rc::gen::element('a', '1', ' ', '(', ')', '\n', 'S'));
  const std::string text = Format("{} ({}) D {} 5 6 7 8 9 10 11 12 13 {} 15 16 17 18 19 20 21 22 23 {} 25\n",
                                  pid, name, ppid, ticks, pages);
  const ProcStat stat = ParseProcStat(text).value();
  RC_ASSERT(stat.pid == pid && stat.name == name && stat.state == 'D' && stat.ppid == ppid);
  RC_ASSERT(stat.cpu_ticks == uint64_t{ticks} + 15 && stat.threads == 20U && stat.resident_pages == pages);
}

RC_GTEST_PROP(PageFormat, TheKernelsSizesComeBack, ()) {
  const size_t long_bytes = *rc::gen::element(4, 8), page_bytes = size_t{4096} << *rc::gen::inRange(0, 5);
  const PageFormat format = Must(PageFormat::Parse(
      Format("\tfield: u64 timestamp;\toffset:0;\tsize:8;\n\tfield: local_t commit;\toffset:8;\tsize:{};\n"
             "\tfield: int overwrite;\toffset:8;\tsize:1;\n\tfield: char data;\toffset:{};\tsize:{};\n",
             long_bytes, 8 + long_bytes, page_bytes - 8 - long_bytes)));
  RC_ASSERT(format.long_bytes == long_bytes && format.page_bytes == page_bytes);
}

RC_GTEST_PROP(TaskStateDecoder, ALetterMeansTheSameOnAnyBit, (bool in_hex)) {
  std::string letters;
  for (const char letter : {'t', 'X', 'I'})
    letters.insert(*rc::gen::inRange<size_t>(0, letters.size() + 1), 1, letter);
  letters.insert(0, "SDT");
  std::string format = "print fmt: __print_flags(REC->prev_state, \"|\"";
  for (size_t bit = 0; bit < letters.size(); ++bit) {
    const std::string number = in_hex ? Format("0x{:04x}", 1 << bit) : std::to_string(1 << bit);
    format += Format(", {{ {}, \"{}\" }}", number, letters[bit]);
  }
  const TaskStateDecoder decoder(format + ")");
  const auto state_of = [&](char letter) { return decoder.Decode(uint64_t{1} << letters.find(letter)); };
  using enum events::TaskState;
  RC_ASSERT(state_of('D') == kBlocked && state_of('t') == kTraced);
  RC_ASSERT(state_of('X') == kDead && state_of('I') == kIdle);
  RC_ASSERT(decoder.Decode(uint64_t{1} << letters.size()) == kPreempted);
}

}  // namespace
}  // namespace jankbox::agent
