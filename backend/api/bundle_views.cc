#include "backend/api/bundle_views.h"

#include "backend/fleet/analyzer_process.h"
#include "report/html/page.h"
#include "report/json.h"
#include "report/perfetto/perfetto.h"

namespace jankbox::backend {

Status WriteViewOfStandardInput(std::string_view view) {
  return AnswerForStandardInput([view](const analysis::Trace& trace, const analysis::Verdict& verdict) {
    if (view == "timeline") return report::HtmlPage(trace, verdict);
    return view == "perfetto" ? report::PerfettoTrace(trace, verdict) : report::VerdictJson(verdict);
  });
}

}  // namespace jankbox::backend
