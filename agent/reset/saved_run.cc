#include "agent/reset/saved_run.h"

#include <algorithm>

namespace jankbox::agent {
namespace {

template <class T>
std::optional<T> ReadSaved(const SaveFile& file, SaveFile::Part part, const std::string& owner) {
  const std::optional<std::string> bytes = file.Read(part, owner);
  return bytes ? wire::Decode<T>(*bytes) : std::nullopt;
}

}  // namespace

std::optional<RecoveredRun> RecoverRun(const SaveFile& file, const std::string& run_id) {
  auto saved = ReadSaved<SavedRun>(file, SaveFile::Part::kRun, run_id);
  if (!saved) return std::nullopt;
  RecoveredRun run{std::move(saved->window), std::move(saved->pending_io),
                   std::move(saved->pstore_checksums)};
  events::Window& window = run.window;

  Nanos whole_since = window.end;
  for (auto part = saved->blocks.rbegin(); part != saved->blocks.rend(); ++part) {
    const std::optional<std::string> blocks = file.ReadRing(part->extent);
    if (!blocks) break;
    run.blocks += *blocks;
    whole_since = part->since;
  }
  if (!saved->blocks.empty()) window.begin = std::max(window.begin, whole_since);
  window.complete_since = std::max(window.complete_since, whole_since);

  if (auto text = ReadSaved<events::Window>(file, SaveFile::Part::kText, saved->text_owner)) {
    window.key_id = std::move(text->key_id);
    window.boot_id = std::move(text->boot_id);
    window.texts = std::move(text->texts);
    window.apps = std::move(text->apps);
    window.marker_names = std::move(text->marker_names);
    window.system = std::move(text->system);
  }
  return run;
}

}  // namespace jankbox::agent
