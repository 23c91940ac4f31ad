#include "import/read_stats.h"

#include <algorithm>

#include "base/text.h"

namespace jankbox::importer {

void ReadStats::AddLoss(const char* reason, std::string_view file, uint64_t line, std::string_view cause) {
  ++lost[reason];
  // A lost file matters more than a lost line, so lines may fill only half of the list.
  if (problems.size() >= (line == 0 ? kMaxProblems : kMaxProblems / 2)) return;
  const std::string place = line == 0 ? Printable(file) : Format("{}:{}", Printable(file), line);
  problems.push_back(Format("{}: {}", place, cause));
}

void ReadStats::Add(const ReadStats& other) {
  for (const auto& [reason, count] : other.lost) lost[reason] += count;
  problems.insert(problems.end(), other.problems.begin(), other.problems.end());
  problems.resize(std::min(problems.size(), kMaxProblems));
}

Status ReadStats::CheckEnd(const LineReader& lines, std::string_view file) {
  if (lines.status()) return {};
  const Error& error = lines.status().error();
  if (error.system_code != 0) return error.In(Printable(file));
  AddLoss(kDamagedFiles, file, 0, Format("{} after {} lines", error.message, lines.number()));
  return {};
}

}  // namespace jankbox::importer
