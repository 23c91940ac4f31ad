// The checkpoint functions of jankbox.h. The shim decides when to save, and holds what was saved.
#include <atomic>
#include <cerrno>
#include <new>
#include <string>

#include "jankbox.h"
#include "sdk/shim.h"

struct jankbox_snapshot {
  std::string bytes;
  bool whole = true;
};

namespace jankbox::sdk {
namespace {

std::atomic<jankbox_save_fn> save_callback{nullptr};
std::atomic<jankbox_restore_fn> restore_callback{nullptr};
std::atomic<void*> callback_context{nullptr};

void SaveCheckpoint(const ShimHooks& shim, jankbox_save_fn save) {
  jankbox_snapshot snapshot;
  {
    const ScopedShimBypass bypass;
    if (save(&snapshot, callback_context) != 0) snapshot.whole = false;
  }
  shim.saved(snapshot.whole ? snapshot.bytes.data() : nullptr, snapshot.bytes.size());
}

bool RestoreCheckpoint(const SafePoint& point, jankbox_restore_fn restore) {
  const ScopedShimBypass bypass;
  return restore(point.state, point.size, callback_context) == 0;
}

}  // namespace
}  // namespace jankbox::sdk

using namespace jankbox::sdk;

void jankbox_checkpoints(jankbox_save_fn save, jankbox_restore_fn restore, void* context) {
  callback_context = context;
  restore_callback = restore;
  save_callback = save;
}

void jankbox_snapshot_write(jankbox_snapshot* snapshot, const void* data, size_t size) {
  try {
    if (size > 0) snapshot->bytes.append(static_cast<const char*>(data), size);
  } catch (const std::exception&) {
    snapshot->whole = false;
  }
}

void jankbox_safe_point(void) {
  const ShimHooks* shim = Shim();
  if (shim == nullptr) return;
  const jankbox_save_fn save = save_callback;
  const jankbox_restore_fn restore = restore_callback;
  if (save == nullptr || restore == nullptr) return;
  const int saved_errno = errno;
  const SafePoint point = shim->safe_point();
  if (point.action == SafePoint::Action::kSave) SaveCheckpoint(*shim, save);
  if (point.action == SafePoint::Action::kRestore) shim->restored(RestoreCheckpoint(point, restore));
  errno = saved_errno;
}
