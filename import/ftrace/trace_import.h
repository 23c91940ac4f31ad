// One text trace on its way into a bundle: ftrace's, trace-cmd's, or either inside systrace's HTML.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bundle/manifest/manifest.h"
#include "import/findings.h"
#include "import/ftrace/event_reader.h"
#include "import/input/line_reader.h"
#include "import/options.h"

namespace jankbox::importer {

class TraceImport {
 public:
  // `name` is for messages.
  TraceImport(const Options& options, std::string name);
  TraceImport(const TraceImport&) = delete;

  // Each is called once.
  Status Read(PeekedSource text, bool is_html);
  Result<bundle::Manifest> Write(int fd);

  const std::string& name() const { return name_; }
  Findings& findings() { return findings_; }

 private:
  void ReadLine(std::string_view text, const LineReader& lines);
  void ReadEvent(const TraceLine& line, const LineReader& lines);
  void ReadRemark(std::string_view text);
  void ReadListedThread(std::string_view text);
  void QueueLosses(Nanos until);
  std::string_view Tidied(std::string_view text);

  const Options& options_;
  const std::string name_;
  Findings findings_;
  ShownText shown_;
  EventQueue queue_;
  ThreadCensus census_;
  EventReader events_;

  Nanos begin_ = kNever;
  Nanos end_ = 0;
  std::vector<Nanos> last_on_cpu_;
  std::vector<LossLine> losses_;  // They last until the next event.
  bool may_continue_ = false;     // The last event's text may span lines.
  std::string tidied_;
};

}  // namespace jankbox::importer
