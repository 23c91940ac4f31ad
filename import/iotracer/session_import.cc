#include "import/iotracer/session_import.h"

#include <algorithm>
#include <utility>

#include "base/crypto/digest.h"
#include "base/files.h"
#include "base/text.h"
#include "bundle/manifest/manifest.h"
#include "bundle/privacy/window_privacy.h"
#include "import/input/cursor.h"
#include "import/iotracer/cells.h"
#include "import/iotracer/session_rows.h"
#include "import/output/bundle_draft.h"

namespace jankbox::importer {
namespace {

std::string WithoutCompression(const std::string& name) {
  const size_t csv = Lowercase(name).rfind(".csv.");
  return csv != std::string::npos && name.find('/', csv) == std::string::npos ? name.substr(0, csv + 4)
                                                                              : name;
}

bool HasDecimalComma(std::string_view number) {
  const size_t mark = number.find_last_of(".,");
  return mark != std::string_view::npos && number[mark] == ',';
}

// io-tracer's id is a bare hash of a serial number, so it is keyed like any other text.
std::string MachineIdFor(const std::string& stated, const bundle::Anonymizer::Policy& privacy, bool keep) {
  constexpr size_t kDigits = 16;
  const bool well_formed =
      stated.size() == kDigits && stated.find_first_not_of("0123456789ABCDEFabcdef") == std::string::npos;
  if (well_formed && (keep || !privacy.enabled)) return stated;
  return Hex(HmacSha256(privacy.enabled ? privacy.key : "machine_id", stated)).substr(0, kDigits);
}

}  // namespace

SessionImport::SessionImport(const Options& options)
    : options_(options),
      texts_(bundle::Anonymizer(options.privacy)),
      encoder_(texts_),
      sorter_(options.scratch_folder) {}

// Fails if `name` is of another session than the earlier files, since each session has its own clock.
Status SessionImport::CheckFolder(const std::string& name) {
  std::string folder = ParentFolder(name);
  const std::string last = Lowercase(folder.substr(folder.rfind('/') + 1));
  const auto names_it = [&](const bundle::StreamSchema* stream) { return stream->name == last; };
  if (last == "block" || last == "filesystem" ||
      std::any_of(bundle::kSessionStreams.begin(), bundle::kSessionStreams.end(), names_it)) {
    folder = ParentFolder(folder);
  }
  if (folder_.value_or(folder) != folder) {
    return Fail("{} and {} are different sessions; import one at a time", Printable(*folder_),
                Printable(folder));
  }
  folder_ = folder;
  return {};
}

bool SessionImport::TakeHeader(std::string_view line) {
  std::optional<TableLayout> layout = LayoutOfHeader(line);
  if (!layout) return false;
  layout_ = std::move(*layout);
  group_mark_ = layout_.separator == ',' ? ',' : '\0';
  // Every tracer writes these, so one that is absent has been renamed or removed.
  constexpr std::string_view kUsualColumns[] = {"pid", "command", "sector", "size", "latency_ms", "device"};
  for (size_t index = 0;
       layout_.stream == &bundle::kSchemaOf<bundle::DsRow> && index < layout_.columns.size(); ++index) {
    const std::string_view column = layout_.stream->columns[index].name;
    const bool is_usual = std::count(std::begin(kUsualColumns), std::end(kUsualColumns), column) > 0;
    if (layout_.columns[index].cell == TableLayout::kAbsent && is_usual) absent_columns_.emplace(column);
  }
  return true;
}

// A data row may begin with '#' too, because of a spreadsheet's #N/A or a name. In a row that was commented
// out, a space or a timestamp follows the '#'.
bool SessionImport::IsComment(std::string_view line) {
  if (!line.starts_with('#')) return false;
  if (line.size() == 1 || IsBlank(line[1]) || IsDigit(line[1])) return true;
  return !row_.Split(line, layout_.separator) || row_.cells().size() < layout_.cells;
}

void SessionImport::ReadRow(LineReader& lines, const std::string& name) {
  const TableLayout& layout = layout_;
  const uint64_t first_line = lines.number();
  const auto lose_lines = [&](std::string_view cause) {
    stats_.AddLoss(kUnreadableLines, name, first_line, cause);
    stats_.lost[kUnreadableLines] += lines.number() - first_line;
  };
  // Files that were joined each have a header, and their columns may differ.
  const auto lose_row = [&](std::string_view cause) {
    if (lines.number() != first_line || !TakeHeader(lines.line())) lose_lines(cause);
  };
  if (!row_.Read(lines, layout.separator)) return lose_lines("a quote is never closed");
  std::span<const std::string_view> cells = row_.cells();
  if (std::all_of(cells.begin(), cells.end(), [](std::string_view cell) { return cell.empty(); })) return;
  while (cells.size() > layout.cells && cells.back().empty()) cells = cells.first(cells.size() - 1);
  if (cells.size() != layout.cells) {
    return lose_row(Format("it has {} cells, and the header has {}", cells.size(), layout.cells));
  }
  const auto cell_at = [&](size_t place) { return place < cells.size() ? cells[place] : std::string_view(); };
  for (const TableLayout::Column& column : layout.columns) {
    const bool has_fraction =
        column.type == bundle::CellType::kMilliseconds || column.type == bundle::CellType::kPercent;
    if (group_mark_ == 0 && has_fraction && HasDecimalComma(cell_at(column.cell))) group_mark_ = '.';
  }
  SessionClock::Cells times{.timestamp = cell_at(layout.time_cell()), .group_mark = group_mark_};
  if (layout.mono_cell() != TableLayout::kAbsent) times.mono = cells[layout.mono_cell()];
  const bool may_be_cut = !lines.has_line_end() && layout.mono_cell() + 1 == layout.cells;
  const Result<Nanos> key = clock_.SortKey(times, may_be_cut, metadata_.mono_to_real_offset);
  if (!key) return lose_row(key.error().message);

  if (!metadata_.mono_to_real_offset && !clock_.knows_dates() && !IsAbsent(times.timestamp)) {
    stats_.AddLoss(kUnreadableCells, name, first_line, SessionClock::kUnreadableTimestamp);
  }

  encoder_.Begin(*layout.stream);
  Nanos longest = 0;
  for (size_t index = 0; index + 1 < layout.columns.size(); ++index) {
    const TableLayout::Column& column = layout.columns[index];
    const std::string_view cell = cell_at(column.cell);
    const std::string_view wanted = encoder_.Add(column, cell, group_mark_);
    if (!wanted.empty()) {
      stats_.AddLoss(kUnreadableCells, name, first_line,
                     Format("{} is not {}", layout.stream->columns[index].name, wanted));
    } else if (column.type == bundle::CellType::kMilliseconds && longest == 0) {
      longest = static_cast<Nanos>(ReadScaled(cell, 3, group_mark_).value_or(0)) * kMicrosecond;
    }
  }
  clock_.ExtendTo(*key, longest);
  sorter_.Add(*key, encoder_.record());
  ++stats_.events;
}

Status SessionImport::ReadTable(PeekedSource text, const std::string& name) {
  JB_TRY(CheckFolder(name));
  LineReader lines(std::move(text));
  bool has_header = false;
  while (!has_header && lines.Next()) has_header = TakeHeader(lines.line());
  // A tracer that was killed as it compressed a file leaves two copies, and so does `zstd -d`.
  uint64_t& lines_read = lines_read_[WithoutCompression(name)];
  const uint64_t known_lines = lines_read;
  while (has_header && sorter_.status() && lines.Next()) {
    if (lines.number() > known_lines && !IsComment(lines.line())) ReadRow(lines, name);
  }
  lines_read = std::max(known_lines, lines.number());
  JB_TRY(sorter_.status());
  const bool is_spare =
      !lines.status() && lines.status().error().system_code == 0 && lines.number() <= known_lines;
  return is_spare ? Status() : stats_.CheckEnd(lines, name);
}

Status SessionImport::ReadMetadata(PeekedSource text, const std::string& name) {
  const bundle::ByteSource source = std::move(text).From();
  std::string content;
  while (content.size() <= bundle::kMaxJsonBytes) {
    const Result<std::string_view> piece = source();
    if (!piece && piece.error().system_code != 0) return piece.error().In(Printable(name));
    if (!piece || piece->empty()) break;
    content += *piece;
  }
  if (content.size() > bundle::kMaxJsonBytes || !metadata_.Read(name.substr(name.rfind('/') + 1), content)) {
    stats_.AddLoss(kUnreadableFiles, name, 0, "it is not a whole JSON object");
  }
  // If a row was already anonymized with this import's key, all the others must be too.
  if (!metadata_.key_id.empty() && !keeps_pseudonyms_ && !has_tables()) {
    // The manifest vouches only for the tables of its own folder.
    JB_TRY(CheckFolder(name));
    keeps_pseudonyms_ = true;
    texts_ = TextAnonymizer(bundle::Anonymizer({.enabled = false}));
  }
  return {};
}

void SessionImport::Describe(bundle::Manifest& manifest, const events::SystemSpec& spec) {
  if (!metadata_.machine_id.empty())
    manifest.machine_id = MachineIdFor(metadata_.machine_id, options_.privacy, keeps_pseudonyms_);
  manifest.platform = metadata_.platform;
  manifest.build = metadata_.build.empty() ? spec.os_build : metadata_.build;
  manifest.model = metadata_.model.empty() ? spec.model : metadata_.model;
  manifest.lost = metadata_.lost;
  manifest.lost["unknown_flags"] = encoder_.unknown_flags();
  for (const events::BlockDevice& disk : spec.block_devices) {
    if (disk.number != 0) manifest.device_names[bundle::DeviceText(disk.number)] = disk.name;
  }
  if (keeps_pseudonyms_) {
    manifest.anonymized = true;
    manifest.key_id = metadata_.key_id;
    manifest.fleet_key = metadata_.fleet_key;
  } else if (!metadata_.key_id.empty() && options_.privacy.enabled) {
    manifest.missing.emplace_back(
        "the session's pseudonyms were made again, since its manifest came after its tables; to keep them, "
        "unpack the archive and import the folder");
  }
}

Result<bundle::Manifest> SessionImport::Write(int fd) {
  const SessionClock::Timeline clock = clock_.Finish(metadata_.mono_to_real_offset);
  BundleDraft draft(options_, clock.begin, clock.end, clock.mono_to_real_offset);
  const events::SystemSpec spec = bundle::AnonymizeSpec(metadata_.spec, texts_.anonymizer());
  for (auto& [name, content] : bundle::EncodeSpecFiles(spec)) {
    if (metadata_.spec_files.contains(name)) draft.writer().AddFile(name, std::move(content));
  }
  Describe(draft.manifest(), spec);
  if (!clock.caveat.empty()) draft.manifest().missing.emplace_back(clock.caveat);
  if (!absent_columns_.empty()) {
    const std::vector<std::string> names(absent_columns_.begin(), absent_columns_.end());
    draft.manifest().missing.push_back(
        Format("a table of requests lacks these columns, or names them otherwise: {}", Join(names, ", ")));
  }
  JB_TRY(WriteSessionRows(sorter_, clock, draft));
  return std::move(draft).Write(stats_.lost, fd);
}

}  // namespace jankbox::importer
