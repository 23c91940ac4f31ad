#include "backend/replay/dual_routes.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "backend/replay/fetched_build.h"
#include "base/text.h"
#include "protocol/dual_messages.h"
#include "replay/dual/server/server_run.h"

namespace jankbox::backend {
namespace {

constexpr Counter kDualRuns{"jankbox_dual_runs_total", "Dual runs that have ended, by how."};
constexpr Nanos kDualRetryAfter = 10 * kSecond;

class DualRunSlots : public std::enable_shared_from_this<DualRunSlots> {
 public:
  using Slot = std::shared_ptr<void>;  // Held for the length of a run.

  std::variant<Slot, Response> Take(const std::string& device, const DualRunOptions& options) {
    const std::lock_guard lock(mutex_);
    if (options.runs == 0) return ErrorResponse(403, "this server takes no dual runs; see serve --dual-runs");
    if (devices_.count(device) >= options.runs_per_device) {
      return RetryLater(
          429, Format("a device may have {} dual runs at once; let one finish", options.runs_per_device),
          kDualRetryAfter);
    }
    if (devices_.size() >= options.runs)
      return RetryLater(503, "the server has all the dual runs that it takes", kDualRetryAfter);
    return Slot(this, [self = shared_from_this(), entry = devices_.insert(device)](void*) {
      const std::lock_guard leaving(self->mutex_);
      self->devices_.erase(entry);
    });
  }

 private:
  std::mutex mutex_;
  std::multiset<std::string> devices_;
};

// Chooses the fastest build, or with `verify` the build whose check finds most. A build for memcheck is
// uninstrumented.
const RegisteredFile* ChooseDualBuild(const std::vector<RegisteredFile>& files, bool verify) {
  constexpr std::string_view kFastest[] = {"memcheck", "ubsan", "asan", "tsan"};
  constexpr std::string_view kMostThorough[] = {"asan", "memcheck", "ubsan", "tsan"};
  for (const std::string_view role : verify ? kMostThorough : kFastest) {
    const auto found = std::ranges::find(files, role, &RegisteredFile::role);
    if (found != files.end()) return &*found;
  }
  return nullptr;
}

Response UpgradeRequired() {
  Response response =
      ErrorResponse(426, Format("this route needs Upgrade: {}; use the server's version of jankbox, and "
                                "have any proxy pass on the headers Upgrade and Connection",
                                protocol::kDualProtocol));
  response.headers["Upgrade"] = protocol::kDualProtocol;
  return response;
}

Result<Answer> BeginDualRun(const Call& call, const DualRunOptions& options, DualRunSlots& slots) {
  if (Lowercase(call.request.Header("upgrade")) != protocol::kDualProtocol) return UpgradeRequired();
  const bool verify = JB_TRY(call.QueryNumber("verify", 0, 1)) == 1;
  const std::string& build_id = call.path.at("build");
  const std::vector<RegisteredFile> files = JB_TRY(FilesOfBuild(call.services.catalog, build_id));
  const RegisteredFile* chosen = ChooseDualBuild(files, verify);
  if (chosen == nullptr)
    return ErrorResponse(404,
                         Format("build {} is not registered; see jankbox-server exe add", Quoted(build_id)));
  std::variant<DualRunSlots::Slot, Response> slot = slots.Take(call.caller.id, options);
  if (auto* refusal = std::get_if<Response>(&slot)) return std::move(*refusal);

  const auto build =
      std::make_shared<FetchedBuild>(JB_TRY(FetchBuild(call.services.store, files, *chosen, options.replay)));
  build->options.memcheck &= verify;
  // The server holds a log three times over while it judges the run, outside the sandbox's limit.
  const uint64_t max_log_bytes = options.replay.limits.memory_bytes / 8;
  Response response{.status = 101,
                    .headers = {{"Connection", "Upgrade"}, {"Upgrade", protocol::kDualProtocol}}};
  response.on_upgrade = [build, verify, max_log_bytes, slot = std::get<DualRunSlots::Slot>(slot),
                         metrics = call.services.metrics](ByteLink& link) mutable {
    const char* outcome = replay::ServeDualRun(link, {build->options, verify, max_log_bytes});
    slot.reset();
    metrics->Add(kDualRuns, {{"outcome", outcome}});
  };
  return response;
}

}  // namespace

Routes DualRoutes(const DualRunOptions& options) {
  return {{"GET",
           "/api/v1/dual/{build}",
           Role::kDevice,
           [options, slots = std::make_shared<DualRunSlots>()](const Call& call) {
             return BeginDualRun(call, options, *slots);
           },
           0,
           {"verify"}}};
}

}  // namespace jankbox::backend
