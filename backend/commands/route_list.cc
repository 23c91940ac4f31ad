#include "backend/commands/route_list.h"

#include "backend/api/checkin_routes.h"
#include "backend/api/device_routes.h"
#include "backend/api/metrics_routes.h"
#include "backend/api/operator_routes.h"
#include "backend/api/routes.h"
#include "backend/ingest/tus_routes.h"

namespace jankbox::backend {

Routes AllRoutes(const Analyzer& analyzer, const DualRules& dual) {
  const Routes topics[] = {
      CheckinRoutes(),         //
      DeviceRoutes(),          //
      TusRoutes(),             //
      DualRoutes(dual),        //
      OperatorRoutes(),        //
      MetricsRoutes(),         //
      SessionRoutes(),         //
      FleetRoutes(),           //
      HealthRoutes(),          //
      BundleRoutes(analyzer),  //
      PageRoutes(),            //
  };
  Routes all;
  for (const Routes& topic : topics) all.insert(all.end(), topic.begin(), topic.end());
  return all;
}

}  // namespace jankbox::backend
