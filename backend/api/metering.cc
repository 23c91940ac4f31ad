#include "backend/api/metering.h"

namespace jankbox::backend {
namespace {

constexpr Counter kResponses{"jankbox_http_responses_total",
                             "Responses by route and status. The status is cut when the body broke off."};

class WatchedSink : public BodySink {
 public:
  using OnEnd = std::function<void(const std::string& status)>;

  WatchedSink(std::unique_ptr<BodySink> sink, OnEnd on_end)
      : on_end_(std::move(on_end)), sink_(std::move(sink)) {}

  std::optional<Response> Add(std::string_view piece) override {
    std::optional<Response> early = sink_->Add(piece);
    if (early) on_end_(std::to_string(early->status));
    return early;
  }

  Response Finish(bool whole) override {
    Response response = sink_->Finish(whole);
    on_end_(whole ? std::to_string(response.status) : "cut");
    return response;
  }

 private:
  OnEnd on_end_;
  std::unique_ptr<BodySink> sink_;
};

Answer Watched(Answer answer, WatchedSink::OnEnd on_end) {
  if (auto* sink = std::get_if<std::unique_ptr<BodySink>>(&answer)) {
    return std::make_unique<WatchedSink>(std::move(*sink), std::move(on_end));
  }
  on_end(std::to_string(std::get<Response>(answer).status));
  return answer;
}

}  // namespace

std::optional<Response> RefuseIfTooFast(Throttle& throttle, const std::string& token_id) {
  const Nanos wait = throttle.Admit(token_id, MonoNow());
  if (wait == 0) return std::nullopt;
  return TryLater(
      429, Format("a token may make {} requests a second; slow down", throttle.limits().requests_per_second),
      wait);
}

Answer TakingTurns(Throttle& throttle, const std::string& token_id, Answer answer) {
  if (std::holds_alternative<Response>(answer)) return answer;
  Throttle::Turn turn = throttle.StartBody(token_id);
  if (turn)
    return Watched(std::move(answer), [turn = std::move(turn)](const std::string&) mutable { turn.reset(); });
  return TryLater(
      429, Format("a token may send {} bodies at once; let one finish", throttle.limits().bodies_at_once),
      5 * kSecond);
}

Answer Counted(Metrics& metrics, const std::string& route, Answer answer) {
  return Watched(std::move(answer), [&metrics, route](const std::string& status) {
    metrics.Add(kResponses, {{"route", route}, {"status", status}});
  });
}

}  // namespace jankbox::backend
