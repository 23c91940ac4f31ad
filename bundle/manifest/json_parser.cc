// Reads a bundle's JSON files, which anyone may have written.
#include <algorithm>
#include <limits>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "bundle/manifest/manifest.h"
#include "bundle/read/damage.h"

namespace jankbox::bundle {
namespace {

constexpr int kMaxJsonDepth = 16;
constexpr size_t kMaxStreams = 64;
constexpr size_t kMaxColumns = 256;
// Adding any moment up to kNever to this offset cannot overflow. It allows dates until the year 2225.
constexpr Nanos kMaxClockOffset = std::numeric_limits<Nanos>::max() - kNever;

// The depth is measured before parsing, since a tree's memory and every walk over it grow with its depth.
bool NestsTooDeeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size() && depth <= kMaxJsonDepth; ++i) {
    if (text[i] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      i += text[i] == '\\';
    } else {
      depth += (text[i] == '[' || text[i] == '{') - (text[i] == ']' || text[i] == '}');
    }
  }
  return depth > kMaxJsonDepth;
}

Result<nlohmann::json> ParseJsonObject(std::string_view file_name, std::string_view text) {
  if (NestsTooDeeply(text)) return Damaged("{} nests more than {} levels deep", file_name, kMaxJsonDepth);
  nlohmann::json root = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  // The parser takes a NUL for the end of its input.
  if (!root.is_object() || text.find('\0') != std::string_view::npos) {
    return Damaged("{} is not a JSON object", file_name);
  }
  return root;
}

// A value in the manifest, which may be absent or null; it then reads as zero or empty. A value of the
// wrong type reads so too, and the first such fault is kept in the Status that all nodes share.
class ManifestNode {
 public:
  ManifestNode(const nlohmann::json* value, std::string path, Status& status)
      : value_(value && !value->is_null() ? value : nullptr), path_(std::move(path)), status_(&status) {}

  explicit operator bool() const { return value_ != nullptr; }

  bool Expect(bool holds, std::string_view fault) const {
    if (!holds && *status_) *status_ = Damaged("{} in {} {}", Quoted(path_), kManifestName, fault);
    return holds;
  }

  ManifestNode Required() const {
    Expect(value_ != nullptr, "is missing");
    return *this;
  }

  ManifestNode operator[](const std::string& key) const {
    const nlohmann::json* member = IsObject() && value_->contains(key) ? &value_->at(key) : nullptr;
    // The key is truncated, or every node under a huge key would copy it.
    const std::string name(Truncated(key, 64));
    return {member, path_.empty() ? name : path_ + "." + name, *status_};
  }

  template <class Visitor>
  void ForEachMember(Visitor visit) const {
    if (!IsObject()) return;
    for (auto member = value_->begin(); member != value_->end() && *status_; ++member) {
      visit(member.key(), (*this)[member.key()]);
    }
  }

  template <class Reader>
  auto List(Reader read) const {
    std::vector<decltype(read(*this))> items;
    if (!value_ || !Expect(value_->is_array(), "is not a list")) return items;
    for (size_t i = 0; i < value_->size() && *status_; ++i) {
      items.push_back(read(ManifestNode(&(*value_)[i], Format("{}[{}]", path_, i), *status_)));
    }
    return items;
  }

  std::string Text() const {
    return value_ && Expect(value_->is_string(), "is not text") ? value_->get<std::string>() : "";
  }

  bool Flag() const {
    return value_ && Expect(value_->is_boolean(), "is not true or false") && value_->get<bool>();
  }

  uint64_t Count(uint64_t most = std::numeric_limits<uint64_t>::max()) const {
    if (!value_) return 0;
    const bool sound = value_->is_number_unsigned() && value_->get<uint64_t>() <= most;
    return Expect(sound, "is not a whole number in its range") ? value_->get<uint64_t>() : 0;
  }

  uint32_t Id() const { return Count(std::numeric_limits<uint32_t>::max()); }
  Nanos Time() const { return static_cast<Nanos>(Count(kNever)); }

  Nanos Offset() const {
    const bool negative = value_ && value_->is_number_integer() && !value_->is_number_unsigned();
    if (negative && value_->get<Nanos>() >= -kNever) return value_->get<Nanos>();
    return static_cast<Nanos>(Count(kMaxClockOffset));
  }

 private:
  bool IsObject() const { return value_ && Expect(value_->is_object(), "is not an object"); }

  const nlohmann::json* value_;
  std::string path_;
  Status* status_;
};

std::string ReadHexId(const ManifestNode& node, size_t length, std::string_view digits,
                      std::string_view fault) {
  std::string id = node.Required().Text();
  node.Expect(id.size() == length && id.find_first_not_of(digits) == std::string::npos, fault);
  return id;
}

bool IsSnakeCase(std::string_view name) {
  return !name.empty() && name.size() <= 64 &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
}

// These names are restricted because they end up in file names, SQL and HTML.
std::string ReadSnakeCase(const ManifestNode& node) {
  std::string name = node.Required().Text();
  node.Expect(IsSnakeCase(name), "is not a short snake_case name");
  return name;
}

std::vector<std::string> ReadTexts(const ManifestNode& node) {
  return node.List([](const ManifestNode& item) { return item.Required().Text(); });
}

events::Counts ReadCounts(const ManifestNode& node) {
  events::Counts counts;
  node.ForEachMember(
      [&](const std::string& reason, const ManifestNode& count) { counts[reason] = count.Count(); });
  return counts;
}

void ReadStreams(const ManifestNode& root, Manifest& manifest) {
  root["streams"].Required().ForEachMember([&](const std::string& name, const ManifestNode& stream) {
    root["streams"].Expect(manifest.streams.size() < kMaxStreams, "has too many streams");
    stream.Expect(IsSnakeCase(name), "is not a short snake_case name");
    stream["subdir"].Expect(stream["subdir"].Text() == name, "is not the stream's name");
    StreamContents& contents = manifest.streams[name];
    const ManifestNode columns = stream["columns"];
    contents.columns = columns.List([](const ManifestNode& column) { return ReadSnakeCase(column["name"]); });
    contents.types = columns.List([](const ManifestNode& column) { return column["type"].Text(); });
    contents.rows = root["rows_written"].Required()[name].Count();
    contents.files = root["files_written"].Required()[name].Count();

    std::vector<std::string> sorted = contents.columns;
    std::sort(sorted.begin(), sorted.end());
    columns.Expect(sorted.size() <= kMaxColumns, "has too many columns");
    columns.Expect(std::adjacent_find(sorted.begin(), sorted.end()) == sorted.end(), "repeats a name");
    columns.Expect(!sorted.empty() && contents.columns.back() == "mono_ns", "does not end with mono_ns");
  });
  for (const char* counts : {"rows_written", "files_written"}) {
    root[counts].ForEachMember([&](const std::string& name, const ManifestNode& count) {
      count.Expect(manifest.streams.contains(name) || count.Count() == 0, "counts an undescribed stream");
    });
  }
}

void ReadWindow(const ManifestNode& window, Manifest& manifest) {
  manifest.begin = window["begin_mono_ns"].Required().Time();
  manifest.end = window["end_mono_ns"].Required().Time();
  manifest.complete_since = window["complete_since_mono_ns"].Required().Time();
  window.Expect(manifest.begin <= manifest.complete_since && manifest.complete_since <= manifest.end,
                "has its times out of order");
  manifest.gaps = window["gaps"].List([](const ManifestNode& gap) {
    return Gap{gap["begin_mono_ns"].Required().Time(), gap["end_mono_ns"].Required().Time(),
               ReadSnakeCase(gap["reason"])};
  });
  manifest.thinned_threads = window["thinned_threads"].List([](const ManifestNode& tid) { return tid.Id(); });
}

Trigger ReadTrigger(const ManifestNode& node, const Manifest& manifest) {
  Trigger trigger;
  trigger.kind = OpenEnum<events::GlitchKind>(ReadSnakeCase(node["kind"]));
  trigger.at = node["mono_ns"].Required().Time();
  node.Expect(manifest.begin <= trigger.at && trigger.at <= manifest.end, "lies outside the window");
  trigger.start = node["start_mono_ns"] ? node["start_mono_ns"].Time() : trigger.at;
  trigger.end = node["end_mono_ns"] ? node["end_mono_ns"].Time() : trigger.at;
  node.Expect(trigger.start <= trigger.end, "ends before it starts");
  trigger.ongoing = node["ongoing"].Flag();
  trigger.app = node["app"].Text();
  trigger.app_version = node["app_version"].Text();
  trigger.client = node["client"].Id();
  trigger.pid = node["pid"].Id();
  trigger.tid = node["tid"].Id();
  trigger.frame = node["frame"].Count();
  trigger.budget = node["budget_ns"].Time();
  trigger.device = node["device"].Text();
  trigger.device_name = node["device_name"].Text();
  trigger.note = node["note"].Text();
  trigger.signal = Truncated(node["signal"].Text(), 16);
  return trigger;
}

events::Totals ReadTotals(const ManifestNode& node) {
  events::Totals totals;
  totals.recorded = static_cast<Nanos>(node["recorded_seconds"].Count(kNever / kSecond)) * kSecond;
  totals.frames = node["frames"].Count();
  totals.captures = node["captures"].Count();
  totals.suppressed = ReadCounts(node["suppressed"]);
  node["apps"].ForEachMember([&](const std::string& name, const ManifestNode& app) {
    totals.apps[name] = {app["frames"].Count(), app["suppressed"].Count()};
  });
  return totals;
}

void ReadOwnKeys(const ManifestNode& own, Manifest& manifest) {
  manifest.id = ReadHexId(own["id"], 32, "0123456789abcdef", "is not 32 lower-case hex digits");
  manifest.build = own["build"].Text();
  manifest.model = own["model"].Text();
  manifest.boot_id = own["boot_id"].Text();
  manifest.agent_pid = own["agent_pid"].Id();
  own["devices"].ForEachMember([&](const std::string& number, const ManifestNode& name) {
    manifest.device_names[number] = name.Text();
  });
  ReadWindow(own["window"].Required(), manifest);
  manifest.triggers =
      own["triggers"].Required().List([&](const ManifestNode& node) { return ReadTrigger(node, manifest); });
  own["thresholds_ns"].ForEachMember([&](const std::string& kind, const ManifestNode& threshold) {
    manifest.thresholds[kind] = threshold ? std::optional(threshold.Time()) : std::nullopt;
  });
  manifest.lost = ReadCounts(own["lost"].Required());
  manifest.missing = ReadTexts(own["missing"]);
  manifest.anonymized = own["privacy"]["anonymized"].Required().Flag();
  manifest.fleet_key = own["privacy"]["fleet_key"].Flag();
  manifest.key_id = own["privacy"]["key_id"].Text();
  const ManifestNode replay = own["replay"];
  manifest.replay = {replay["log_bytes"].Count(kMaxReplayLogBytes), replay["pid"].Id(),
                     replay["trace_only"].Text()};
  if (const ManifestNode panic = own["panic"]) {
    manifest.panic = {OpenEnum<events::PanicKind>(ReadSnakeCase(panic["kind"])),
                      ReadTexts(panic["functions"])};
  }
  manifest.totals = ReadTotals(own["totals"]);
}

}  // namespace

Result<Manifest> ParseManifest(std::string_view text) {
  const nlohmann::json tree = JB_TRY(ParseJsonObject(kManifestName, text));
  Status status;
  const ManifestNode root(&tree, "", status);

  // The format is checked first, since a newer format may have changed anything else.
  const ManifestNode format_node = root["jankbox"].Required()["format"].Required();
  const uint64_t format = format_node.Count();
  if (format > kFormatVersion) {
    return Fail("the bundle has format {}, and this version reads format {}; upgrade jankbox", format,
                kFormatVersion);
  }
  format_node.Expect(format == kFormatVersion, "is not a known format");
  root["schema_version"].Expect(root["schema_version"].Count() == kIoTracerSchemaVersion, "is not 3");

  Manifest manifest;
  manifest.machine_id =
      ReadHexId(root["machine_id"], 16, "0123456789ABCDEF", "is not 16 upper-case hex digits");
  manifest.platform = root["platform"].Text();
  manifest.collector = root["collector"].Required().Text();
  manifest.events_enabled = ReadTexts(root["events_enabled"]);
  manifest.mono_to_real_offset = root["clock"]["mono_to_real_offset_ns"].Required().Offset();
  ReadStreams(root, manifest);
  ReadOwnKeys(root["jankbox"], manifest);
  JB_TRY(status);
  return manifest;
}

Status CheckJsonObject(std::string_view file_name, std::string_view text) {
  JB_TRY(ParseJsonObject(file_name, text));
  return {};
}

}  // namespace jankbox::bundle
