#include <atomic>

#include "backend/api/json.h"
#include "backend/api/routes.h"
#include "backend/catalog/tables/bundles.h"
#include "backend/fleet/analyzer_process.h"
#include "base/text.h"
#include "report/html/page.h"

namespace jankbox::backend {
namespace {

// Views are limited, because rendering one occupies a worker that uploads also need, and delays the server's
// exit.
constexpr int kViewsAtOnce = 4;
constexpr Nanos kViewTimeLimit = kMinute;

using BundleHandler = std::function<Result<Answer>(const Call&, const StoredBundle&)>;

Route OnBundle(const std::string& name, BundleHandler handle) {
  return {"GET", "/api/v1/devices/{device}/bundles/{id}/" + name, Role::kViewer,
          [handle = std::move(handle)](const Call& call) -> Result<Answer> {
            const std::vector<StoredBundle> found =
                JB_TRY(SelectBundles(call.services.catalog, "WHERE device = ? AND id = ?",
                                     {call.path.at("device"), Lowercase(call.path.at("id"))}));
            if (found.empty())
              return ErrorResponse(404, "this device has no such bundle; it may have been deleted");
            return handle(call, found.front());
          }};
}

Result<Answer> GetArchive(const Call& call, const StoredBundle& stored) {
  if (stored.has_payloads && call.caller.role != Role::kAdmin)
    return ErrorResponse(403,
                         "this bundle holds a replay log, which is raw user data; ask an admin to fetch it");
  return Download(stored.id + ".tar", stored.size, JB_TRY(call.services.store.Read(stored.key)));
}

Result<Answer> GetReplay(const Call& call, const StoredBundle& stored) {
  const BundleReplay replay = JB_TRY(FindReplay(call.services.catalog, stored));
  return JsonResponse(200, BundleReplayJson(stored, replay, call.caller.role == Role::kAdmin));
}

Response AsTimeline(const StoredBundle&, std::string html) {
  return HtmlDocument(std::move(html), report::HtmlPagePolicy() + "; frame-ancestors 'self'");
}

Response AsVerdict(const StoredBundle&, std::string json) { return JsonDocument(std::move(json)); }

Response AsPerfetto(const StoredBundle& stored, std::string trace) {
  Response response = Download(stored.id + ".pftrace", 0, nullptr);
  response.body = std::move(trace);
  return response;
}

Response CannotShow(const std::string& reason) {
  return ErrorResponse(
      422, Format("the server cannot show this bundle ({}); download it, and use jankbox export", reason));
}

class ViewRenderer {
 public:
  using Wrapper = Response (*)(const StoredBundle&, std::string);

  explicit ViewRenderer(Analyzer analyzer) : analyzer_(std::move(analyzer)) {}

  Result<Answer> Render(Store& store, const StoredBundle& stored, const std::string& view, Wrapper wrap) {
    Result<Answer> answer = ++running_ <= kViewsAtOnce
                                ? Run(store, stored, view, wrap)
                                : RetryLater(503, "the server is drawing other bundles; try again", kSecond);
    --running_;
    return answer;
  }

 private:
  Result<Answer> Run(Store& store, const StoredBundle& stored, const std::string& view, Wrapper wrap) const {
    Analyzer viewer = analyzer_;
    viewer.command = {analyzer_.command.front(), kViewCommand, view};
    const Nanos deadline = MonoNow() + kViewTimeLimit;
    const auto in_time = [deadline] { return MonoNow() < deadline; };
    Result<AnalyzerOutput> made = RunOnBundle(viewer, JB_TRY(store.Read(stored.key)), in_time);
    if (!made && !in_time()) return CannotShow("it takes over " + FormatDuration(kViewTimeLimit));
    if (!made) return made.error();
    return made->failure.empty() ? wrap(stored, std::move(made->bytes)) : CannotShow(made->failure);
  }

  const Analyzer analyzer_;
  std::atomic<int> running_ = 0;
};

}  // namespace

Routes BundleRoutes(const Analyzer& analyzer) {
  const auto renderer = std::make_shared<ViewRenderer>(analyzer);
  const auto view = [&renderer](const std::string& name, ViewRenderer::Wrapper wrap) {
    return OnBundle(name, [renderer, name, wrap](const Call& call, const StoredBundle& stored) {
      return renderer->Render(call.services.store, stored, name, wrap);
    });
  };
  return {OnBundle("download", GetArchive), OnBundle("replay", GetReplay), view("verdict", AsVerdict),
          view("timeline", AsTimeline), view("perfetto", AsPerfetto)};
}

}  // namespace jankbox::backend
