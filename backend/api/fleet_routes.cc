#include "backend/api/answers.h"
#include "backend/api/routes.h"
#include "backend/fleet/queries.h"
#include "base/text.h"
#include "report/fleet/json.h"

namespace jankbox::backend {
namespace {

Result<fleet::Filter> FilterOf(const Call& call) {
  return fleet::ParseFilter(ParametersOf(call), call.services.wall_now());
}

Result<fleet::Page> PageOf(const Call& call) { return fleet::ParsePage(ParametersOf(call)); }

Result<Answer> GetOverview(const Call& call) {
  const fleet::FleetOverview overview = JB_TRY(call.services.fleet->Overview(JB_TRY(FilterOf(call))));
  return JsonDocument(fleet::OverviewJson(overview, JB_TRY(call.services.fleet->Progress())));
}

Result<Answer> GetGroups(const Call& call) {
  const fleet::Filter filter = JB_TRY(FilterOf(call));
  const fleet::Page page = JB_TRY(PageOf(call));
  return JsonDocument(fleet::GroupsJson(JB_TRY(call.services.fleet->Groups(filter, page))));
}

Result<Answer> GetGroup(const Call& call) {
  fleet::Filter filter = JB_TRY(FilterOf(call));
  filter.group = Lowercase(call.path.at("key"));
  const fleet::Paged<fleet::Group> found = JB_TRY(call.services.fleet->Groups(filter, {}));
  if (found.items.empty()) return Refusal(404, "no stored bundle that passes the filters is in this group");
  return JsonDocument(fleet::GroupJson(found.items.front()));
}

Result<Answer> GetBundles(const Call& call) {
  const fleet::Filter filter = JB_TRY(FilterOf(call));
  const fleet::Page page = JB_TRY(PageOf(call));
  const BundleChoice choice{call.Query("id"), call.Query("state")};
  return JsonDocument(fleet::BundlesJson(JB_TRY(call.services.fleet->Bundles(filter, page, choice))));
}

Result<Answer> GetReports(const Call& call) {
  const fleet::Filter filter = JB_TRY(FilterOf(call));
  const fleet::Page page = JB_TRY(PageOf(call));
  return JsonDocument(
      fleet::ReportsJson(JB_TRY(call.services.fleet->Reports(filter, call.Query("q"), page))));
}

Result<Answer> GetLatencies(const Call& call) {
  const fleet::Filter filter = JB_TRY(FilterOf(call));
  return JsonDocument(fleet::LatenciesJson(JB_TRY(call.services.fleet->Latencies(filter))));
}

Result<Answer> GetComparison(const Call& call) {
  const fleet::CompareRequest request =
      JB_TRY(fleet::ParseCompareRequest(ParametersOf(call), call.services.wall_now()));
  return JsonDocument(fleet::ComparisonJson(JB_TRY(call.services.fleet->Compare(request))));
}

}  // namespace

Routes FleetRoutes() {
  return {{"GET", "/api/v1/overview", Role::kViewer, GetOverview},
          {"GET", "/api/v1/groups", Role::kViewer, GetGroups},
          {"GET", "/api/v1/groups/{key}", Role::kViewer, GetGroup},
          {"GET", "/api/v1/bundles", Role::kViewer, GetBundles},
          {"GET", "/api/v1/reports", Role::kViewer, GetReports},
          {"GET", "/api/v1/latencies", Role::kViewer, GetLatencies},
          {"GET", "/api/v1/compare", Role::kViewer, GetComparison}};
}

}  // namespace jankbox::backend
