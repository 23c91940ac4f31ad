// One io-tracer session on its way into a bundle. Its files may come in any order, and any may be absent.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "bundle/manifest/manifest.h"
#include "import/findings.h"
#include "import/iotracer/loose_csv.h"
#include "import/iotracer/session_clock.h"
#include "import/iotracer/session_facts.h"
#include "import/iotracer/session_row.h"
#include "import/options.h"
#include "import/output/time_sorter.h"

namespace jankbox::importer {

class SessionImport {
 public:
  explicit SessionImport(const Options& options);
  SessionImport(const SessionImport&) = delete;

  // `name` is the file's path, and tells copies and sessions apart. ReadTable's text has a header that
  // LayoutOfHeader knows, and ReadFacts's file is one that SessionFacts wants.
  Status ReadTable(PeekedSource text, const std::string& name);
  Status ReadFacts(PeekedSource text, const std::string& name);
  Result<bundle::Manifest> Write(int fd);

  bool has_tables() const { return !lines_read_.empty(); }
  bool has_manifest() const { return facts_.has_manifest; }
  Findings& findings() { return findings_; }

 private:
  Status CheckFolder(const std::string& name);
  // False unless the line is a header, which then holds for the rows that follow.
  bool TakeHeader(std::string_view line);
  bool IsComment(std::string_view line);
  void ReadRow(LineReader& lines, const std::string& name);
  void Describe(bundle::Manifest& manifest, const events::SystemSpec& spec);

  const Options& options_;
  Findings findings_;
  ShownText shown_;
  bool keeps_pseudonyms_ = false;  // The session's text is already anonymized.
  RowEncoder encoder_;
  LooseCsvRow row_;
  TableLayout layout_;
  std::set<std::string> absent_columns_;  // Of ds.
  char group_mark_ = 0;  // What the table that is being read puts between thousands, once that shows.
  TimeSorter sorter_;
  SessionClock clock_;
  SessionFacts facts_;
  std::optional<std::string> folder_;
  std::map<std::string, uint64_t> lines_read_;  // By a table's name, less any extension for compression.
};

}  // namespace jankbox::importer
