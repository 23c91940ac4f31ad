#include "bundle/read/reader.h"

#include <algorithm>
#include <map>
#include <set>

#include "bundle/read/byte_source.h"
#include "bundle/read/damage.h"
#include "bundle/read/tar_reader.h"

namespace jankbox::bundle {

Result<bool> Table::Next() {
  ended_ = ended_ || !JB_TRY(csv_.Next());
  if (ended_) return false;
  const std::optional<Nanos> mono = ParseInteger<Nanos>(csv_.cells().back());
  if (!mono || *mono < -kNever || *mono > kNever) return csv_.RowError("has no valid mono_ns");
  if (*mono < totals_.last_mono) return csv_.RowError("is not in the order of mono_ns");
  totals_.last_mono = *mono;
  ++totals_.rows;
  return true;
}

class Reader::State {
 public:
  State(ByteSource source, ReadLimits limits)
      : tar_(std::move(source), limits.files, limits.bytes), budget_(limits) {}

  const Manifest& manifest() const { return manifest_; }

  void KeepReplayLog(std::string& log) { kept_log_ = &log; }

  Status ReadManifest() {
    const std::string name = JB_TRY(tar_.NextFile()).value_or("");
    if (name != kManifestName) {
      return Fail("not a bundle: its first file is {}, not {}; name a file from `jankbox spool export`",
                  Quoted(name), kManifestName);
    }
    manifest_ = JB_TRY(ParseManifest(JB_TRY(ReadJsonFile(name))));
    if (manifest_.collector != "import") {
      for (const char* part : {"cpu", "memory", "disk", "os"}) {
        awaited_specs_.insert(Format("system_spec/{}_info.json", part));
      }
    }
    return {};
  }

  Result<Table*> NextTable() {
    while (table_ && JB_TRY(table_->Next())) {
    }
    table_.reset();
    while (!ended_) {
      const std::optional<std::string> name = JB_TRY(tar_.NextFile());
      ended_ = !name;
      if (ended_) break;
      if (name->find(".csv") != std::string::npos) return OpenTable(*name);
      if (*name == kReplayLogName) JB_TRY(ConsumeReplayLog());
      if (awaited_specs_.erase(*name) > 0) JB_TRY(CheckJsonObject(*name, JB_TRY(ReadJsonFile(*name))));
    }
    JB_TRY(CheckComplete());
    return nullptr;
  }

 private:
  Result<std::string> ReadJsonFile(const std::string& name) {
    std::string text;
    while (true) {
      const std::string_view piece = JB_TRY(tar_.NextPiece());
      if (piece.empty()) return text;
      if (text.size() + piece.size() > kMaxJsonBytes)
        return Damaged("{} is over {}", name, FormatSize(kMaxJsonBytes));
      text += piece;
    }
  }

  // A log may compress very well, so the manifest's size bounds it and not the budget for rows.
  Status ConsumeReplayLog() {
    const ByteSource log = ZstdSource([this] { return tar_.NextPiece(); }, std::string(kReplayLogName));
    if (manifest_.replay.log_bytes == 0) return Damaged("the manifest does not declare {}", kReplayLogName);
    while (log_bytes_ <= manifest_.replay.log_bytes) {
      const std::string_view piece = JB_TRY(log());
      if (piece.empty()) return {};
      log_bytes_ += piece.size();
      if (kept_log_ != nullptr) *kept_log_ += piece;
    }
    return Damaged("{} is longer than the manifest says", kReplayLogName);
  }

  // The current file's content, charged to the budget that all files share.
  ByteSource Decompressed(const std::string& name) {
    const auto compressed = [this]() -> Result<std::string_view> {
      const std::string_view piece = JB_TRY(tar_.NextPiece());
      budget_.AddCompressed(piece.size());
      return piece;
    };
    return [this, source = ZstdSource(compressed, name)]() -> Result<std::string_view> {
      const std::string_view piece = JB_TRY(source());
      if (!piece.empty()) JB_TRY(budget_.AddDecompressed(piece.size(), JB_TRY(RowsSoFar())));
      return piece;
    };
  }

  // Fails as soon as a stream has more rows than the manifest says, so that the excess is never read.
  Result<uint64_t> RowsSoFar() const {
    uint64_t rows = 0;
    for (const auto& [name, found] : stream_totals_) {
      const uint64_t claimed = manifest_.streams.at(name).rows;
      if (found.rows > claimed)
        return Damaged("the manifest counts {} rows of {}, and there are more", claimed, name);
      rows += found.rows;
    }
    return rows;
  }

  Result<Table*> OpenTable(const std::string& name) {
    const std::vector<std::string_view> components = Split(name, '/');
    const auto stream = manifest_.streams.find(components.front());
    if (components.size() != 2 || stream == manifest_.streams.end() || !name.ends_with(".csv.zst")) {
      return Damaged("{} is not a .csv.zst file of a stream that the manifest describes", name);
    }
    const std::vector<std::string>& columns = stream->second.columns;
    CsvReader csv(Decompressed(name), columns.size(), name);
    if (!JB_TRY(csv.Next()) || !std::equal(columns.begin(), columns.end(), csv.cells().begin())) {
      return Damaged("the header of {} is not what the manifest says", name);
    }
    Table::Totals& totals = stream_totals_[stream->first];
    ++totals.files;
    return &table_.emplace(stream->first, columns, std::move(csv), totals);
  }

  Status CheckComplete() {
    for (const auto& [name, claimed] : manifest_.streams) {
      const Table::Totals& found = stream_totals_[name];
      if (found.files != claimed.files) {
        return Damaged("the manifest counts {} files of {}, and there are {}", claimed.files, name,
                       found.files);
      }
      if (found.rows != claimed.rows) {
        return Damaged("the manifest counts {} rows of {}, and there are {}", claimed.rows, name, found.rows);
      }
    }
    if (log_bytes_ != manifest_.replay.log_bytes) return Damaged("{} is missing or short", kReplayLogName);
    if (!awaited_specs_.empty()) return Damaged("{} is missing", *awaited_specs_.begin());
    return {};
  }

  TarReader tar_;
  ReadBudget budget_;
  Manifest manifest_;
  std::set<std::string> awaited_specs_;
  std::map<std::string, Table::Totals> stream_totals_;
  std::optional<Table> table_;
  uint64_t log_bytes_ = 0;
  std::string* kept_log_ = nullptr;
  bool ended_ = false;
};

Result<Reader> Reader::Open(ByteSource source, ReadLimits limits) {
  auto state = std::make_unique<State>(std::move(source), limits);
  JB_TRY(state->ReadManifest());
  return Reader(std::move(state));
}

Reader::Reader(std::unique_ptr<State> state) : state_(std::move(state)) {}
Reader::Reader(Reader&&) noexcept = default;
Reader& Reader::operator=(Reader&&) noexcept = default;
Reader::~Reader() = default;

const Manifest& Reader::manifest() const { return state_->manifest(); }
Result<Table*> Reader::NextTable() { return state_->NextTable(); }
void Reader::KeepReplayLog(std::string& log) { state_->KeepReplayLog(log); }

Result<std::string> ReadReplayLog(ByteSource source, uint64_t most_bytes) {
  Reader reader = JB_TRY(Reader::Open(std::move(source)));
  const ReplayContents& replay = reader.manifest().replay;
  if (!replay.trace_only.empty())
    return Fail("the bundle's replay events are a trace only: {}",
                Printable(Truncated(replay.trace_only, 512)));
  if (replay.log_bytes == 0)
    return Fail("the bundle has no replay log; start the app with `jankbox replay record`");
  if (replay.log_bytes > most_bytes)
    return Fail("the bundle's replay log is over the {} that there is memory for", FormatSize(most_bytes));
  std::string log;
  reader.KeepReplayLog(log);
  while (JB_TRY(reader.NextTable()) != nullptr) {
  }
  return log;
}

}  // namespace jankbox::bundle
