#include "backend/objects/store_copier.h"

#include <algorithm>
#include <optional>
#include <set>
#include <thread>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

// Each copy mostly waits for the store's answers.
constexpr int kCopiesAtOnce = 8;
constexpr Nanos kProgressInterval = 10 * kSecond;

Result<uint64_t> VerifiedSize(Store& store, const ObjectRef& object) {
  uint64_t size = 0;
  JB_TRY(CopyChecked(JB_TRY(store.Read(object.key)), object.sha256, [&](std::string_view piece) {
    size += piece.size();
    return Status();
  }));
  return size;
}

}  // namespace

// The journal's first line names the target, and each other line is "KEY SHA256 SIZE". A line that a crash
// loses or truncates costs only a second copy, so the file is never synced.
Status StoreCopier::Resume(const std::string& journal_path, const std::string& target_name) {
  journal_ = JB_TRY(OpenFile(journal_path, O_RDWR | O_CREAT | O_APPEND));
  const std::string text = JB_TRY(ReadAll(journal_.get(), 64 * kGiB));
  const std::string heading = Printable(target_name) + "\n";
  if (!text.starts_with(heading)) {
    if (ftruncate(journal_.get(), 0) != 0) return FailErrno("cannot empty {}", journal_path);
    return WriteAll(journal_.get(), heading);
  }
  for (const std::string_view line : Split(std::string_view(text).substr(heading.size()), '\n')) {
    const std::vector<std::string_view> words = Words(line);
    const std::optional<uint64_t> size = words.size() == 3 ? ParseNumber<uint64_t>(words[2]) : std::nullopt;
    if (size) done_[std::string(words[0])] = {std::string(words[1]), *size};
  }
  if (!text.ends_with('\n')) JB_TRY(WriteAll(journal_.get(), "\n"));
  return ForgetWhatIsGone();
}

// Someone may have emptied the target since the last run.
Status StoreCopier::ForgetWhatIsGone() {
  std::set<std::string> folders;
  for (const auto& entry : done_) folders.insert(entry.first.substr(0, entry.first.find('/')));
  std::map<std::string, Copied> present;
  for (const std::string& folder : folders) {
    JB_TRY(to_.Walk(folder, [&](const Store::Object& object) {
      const auto known = done_.find(object.key);
      if (known != done_.end() && known->second.size == object.size) present.insert(done_.extract(known));
      return Status();
    }));
  }
  done_ = std::move(present);
  return {};
}

Status StoreCopier::CopyOne(const ObjectRef& object) {
  // The target's errors lose their codes, so that they cannot pass for a loss in the source.
  if (const Status copied = CopyObject(from_, to_, object); !copied) {
    JB_TRY(VerifiedSize(from_, object));
    return Fail("cannot copy {}: {}", object.key, copied.error().message);
  }
  const Result<uint64_t> size = VerifiedSize(to_, object);
  if (!size) return Fail("cannot read {} back from the new store: {}", object.key, size.error().message);
  const std::lock_guard lock(mutex_);
  JB_TRY(WriteAll(journal_.get(), Format("{} {} {}\n", object.key, object.sha256, *size)));
  done_[object.key] = {object.sha256, *size};
  ++copied_;
  return {};
}

Result<std::map<std::string, std::string>> StoreCopier::Copy(const std::vector<ObjectRef>& objects) {
  std::vector<const ObjectRef*> waiting;
  for (const ObjectRef& object : objects) {
    const auto known = done_.find(object.key);
    if (known == done_.end() || known->second.sha256 != object.sha256) waiting.push_back(&object);
  }
  std::map<std::string, std::string> lost;
  Status outcome;
  const auto work = [&] {
    std::unique_lock lock(mutex_);
    while (outcome && !waiting.empty()) {
      const ObjectRef& object = *waiting.back();
      waiting.pop_back();
      lock.unlock();
      const Status done = CopyOne(object);
      lock.lock();
      if (!done && IsMissingOrDamaged(done.error())) {
        lost.emplace(object.key, done.error().message);
      } else if (!done) {
        outcome = done;
      } else if (MonoNow() - last_progress_ >= kProgressInterval) {
        last_progress_ = MonoNow();
        Log("objects copied: {}; to go: {}", copied_, waiting.size());
      }
    }
  };
  std::vector<std::thread> threads(kCopiesAtOnce);
  for (std::thread& thread : threads) thread = std::thread(work);
  for (std::thread& thread : threads) thread.join();
  JB_TRY(outcome);
  return lost;
}

Status StoreCopier::RemoveAllBut(const std::vector<ObjectRef>& objects) {
  std::set<std::string_view> wanted;
  for (const ObjectRef& object : objects) wanted.insert(object.key);
  for (const auto& entry : done_) {
    if (!wanted.contains(entry.first)) JB_TRY(to_.Remove(entry.first));
  }
  std::erase_if(done_, [&](const auto& entry) { return !wanted.contains(entry.first); });
  return {};
}

Result<std::vector<ObjectRef>> ObjectsWithChunks(Catalog& catalog, Store& store) {
  std::vector<ObjectRef> objects = JB_TRY(ReferencedObjects(catalog));
  const auto key_of = [](const SqlRow& row) { return row.Text(0); };
  for (const std::string& key : JB_TRY(catalog.Select("SELECT store_key FROM chunks", {}, key_of))) {
    const auto source = store.Read(key);
    if (!source && !IsMissingOrDamaged(source.error())) return source.error();
    // A missing chunk is listed too, so that Copy reports it as lost.
    objects.push_back({key, source ? JB_TRY(HashOf(*source)) : ""});
  }
  return objects;
}

}  // namespace jankbox::backend
