#include "agent/reset/memory_saver.h"

#include <fcntl.h>

#include <csignal>

#include "base/log.h"
#include "base/memory_file.h"
#include "config/load.h"
#include "events/window_blocks.h"

namespace jankbox::agent {
namespace {

constexpr Nanos kMemorySaveInterval = kSecond;
constexpr Nanos kTextSaveInterval = 5 * kSecond;
// This is longer than watchdogs and the kernel's check for hung tasks usually wait.
constexpr Nanos kLongestSavedWindow = 3 * kMinute;
constexpr int kCopyAttempts = 6;

// Writing these records into the pool every second would push its history out.
std::string PendingIoBlock(const LiveSources& sources, Nanos now) {
  struct Collector : RecordListener {
    void OnRecord(const uint64_t* record, Nanos /*time*/) override {
      words.insert(words.end(), record, record + events::LengthOf(record[0]));
    }
    std::vector<uint64_t> words;
  } collector;
  RecordSink sink(collector);
  sources.system.RecordPendingIo(now, sink);
  std::string block;
  events::AppendBlock(block, /*sequence=*/~uint64_t{0}, sources.pool.pool().view().NowInOrder(),
                      collector.words);
  return block;
}

void UpdateProblem(std::string& problem, const Status& status) {
  const std::string latest = status ? "" : status.error().message;
  if (!latest.empty() && latest != problem) Log("reset.memory: {}", latest);
  problem = latest;
}

}  // namespace

MemorySaver::MemorySaver(Parts parts, SaveFile file, std::string run_id)
    : parts_(parts),
      file_(std::make_shared<SaveFile>(std::move(file))),
      ring_bytes_(file_->ring_bytes()),
      run_id_(std::move(run_id)),
      writer_("jb-reset", parts.loop.mailbox()) {}

// One save may take half of the ring, so that a reset during it leaves the one before whole. Under a flood
// of events, the window therefore gives up its start.
std::optional<std::string> MemorySaver::CopyNewBlocks(Progress& progress, PoolManager& pool,
                                                      Nanos now) const {
  std::string blocks;
  const buffer::Freezer::Request request{
      .is_too_old = [&](uint64_t ticks) { return pool.ToMono(ticks) < progress.begin; },
      .room_bytes = ring_bytes_ * 2 / 5,  // The blocks' prefixes come on top of this.
      .keep = [&](uint64_t sequence, uint64_t opened,
                  std::span<const uint64_t> words) { events::AppendBlock(blocks, sequence, opened, words); }};
  for (int attempt = 0; attempt < kCopyAttempts; ++attempt) {
    if (const auto round = progress.freezer.Copy(request)) {
      progress.complete_since = pool.ToMono(round->complete_since);
      return blocks;
    }
    progress.begin = (std::max(progress.begin, progress.copied_until) + now) / 2;
  }
  return std::nullopt;
}

void MemorySaver::Save(SavedRun run, const LiveSources& sources) {
  events::Window& window = run.window;
  const Nanos now = window.end;
  due_ = now + kMemorySaveInterval;
  PoolManager& pool = sources.pool;
  window.recording_since = std::min(pool.ToMono(0), now);
  if (!progress_ || progress_->pool_id != pool.id()) {
    progress_.emplace(
        Progress{pool.id(), buffer::Freezer(pool.pool()), window.recording_since, window.recording_since});
  }
  Progress& progress = *progress_;
  if (!helper_ && now >= progress.text_due) {
    progress.text_due = now + kTextSaveInterval;
    MaskTextIfChanged(progress, sources);
  }

  std::optional<std::string> blocks = CopyNewBlocks(progress, pool, now);
  if (!blocks) return;
  const uint64_t position = std::exchange(ring_position_, ring_position_ + blocks->size());
  progress.blocks.push_back(
      {{position, blocks->size(), SaveChecksum(*blocks)}, std::exchange(progress.copied_until, now)});
  while (progress.blocks.size() > 1 && (progress.blocks[0].extent.position + ring_bytes_ < ring_position_ ||
                                        progress.blocks[1].since < now - kLongestSavedWindow)) {
    progress.blocks.pop_front();
  }

  window.begin = std::max(progress.begin, progress.blocks[0].since);
  window.complete_since = std::clamp(progress.complete_since, window.begin, now);
  window.lost = parts_.history.LossesSince(window.begin);
  window.kernel_events = progress.kernel_events;
  window.missing = progress.missing;
  window.clock_pairs = pool.clock().pairs();
  window.tasks = sources.system.tasks().Inventory();
  run.blocks.assign(progress.blocks.begin(), progress.blocks.end());
  run.pending_io = PendingIoBlock(sources, now);
  run.text_owner = std::to_string(pool.id());
  Write(
      [position, copied = std::move(*blocks), owner = run_id_, bytes = wire::Encode(run)](SaveFile& file) {
        const Status written = file.WriteRing(position, copied);
        return written ? file.Write(SaveFile::Part::kRun, owner, bytes) : written;
      },
      blocks_problem_);
}

void MemorySaver::MaskTextIfChanged(Progress& progress, const LiveSources& sources) {
  events::Window raw;
  sources.system.Describe(raw);
  sources.describe(raw);
  progress.kernel_events = raw.kernel_events;
  progress.missing = raw.missing;
  raw.tasks.clear();  // They change often, and have no text.
  const std::string text = wire::Encode(raw);
  const uint64_t checksum = SaveChecksum(text);
  if (std::exchange(progress.text_checksum, checksum) == checksum && text_problem_.empty()) return;
  helper_pool_id_ = progress.pool_id;
  helper_.emplace(parts_.loop, parts_.spawner, parts_.helper_program, "mask", MakeHelperFiles(text));
}

Result<std::vector<Fd>> MemorySaver::MakeHelperFiles(std::string_view raw_text) {
  std::vector<Fd> files;
  files.push_back(JB_TRY(MakeSealedMemoryFile("jankbox-settings", config::EncodeSettings(parts_.settings))));
  files.push_back(JB_TRY(MakeSealedMemoryFile("jankbox-key", parts_.device.key)));
  files.push_back(JB_TRY(MakeSealedMemoryFile("jankbox-text", raw_text)));
  masked_text_ = JB_TRY(MakeMemoryFile("jankbox-masked"));
  files.emplace_back(fcntl(masked_text_.get(), F_DUPFD_CLOEXEC, 0));
  return files;
}

void MemorySaver::CollectHelper() {
  const auto report = helper_ ? helper_->Poll() : std::nullopt;
  if (!report) return;
  helper_.reset();
  if (progress_ && progress_->pool_id == helper_pool_id_) {
    if (const Status started = SaveMaskedText(*report); !started) UpdateProblem(text_problem_, started);
  }
  masked_text_.Reset();
}

Status MemorySaver::SaveMaskedText(const protocol::HelperReport& report) {
  if (report.outcome != protocol::HelperReport::Outcome::kDone) return Error{report.problem};
  JB_TRY(SealMemoryFile(masked_text_.get()));
  const Mapping masked = JB_TRY(Mapping::ReadWholeFile(masked_text_.get()));
  Write([owner = std::to_string(helper_pool_id_), bytes = std::string(masked.bytes())](
            SaveFile& file) { return file.Write(SaveFile::Part::kText, owner, bytes); },
        text_problem_);
  return {};
}

void MemorySaver::Erase() {
  progress_.reset();
  due_ = 0;
  if (helper_) helper_->Signal(SIGKILL);
  Write([](SaveFile& file) { return file.Erase(); }, blocks_problem_);
}

void MemorySaver::Write(std::function<Status(SaveFile&)> write, std::string& problem) {
  writes_under_way_ += writer_.Run(
      lifetime_.token, [file = file_, work = std::move(write)] { return work(*file); },
      [this, &problem](const Status& written) {
        --writes_under_way_;
        UpdateProblem(problem, written);
      });
}

}  // namespace jankbox::agent
