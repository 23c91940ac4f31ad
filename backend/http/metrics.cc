#include "backend/http/metrics.h"

#include <limits>

#include "base/log.h"
#include "base/text.h"

namespace jankbox::backend {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kBucketSeconds[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                     0.5,   1,      2.5,   5,    10,    30,   60,  kInfinite};
constexpr size_t kMaxLabelValueBytes = 100;

constexpr Counter kFailedCollectors{
    "jankbox_scrape_failures_total",
    "Times that some gauges could not be looked up, and kept their last values."};

std::string EscapedForPrometheus(std::string_view text, bool in_quotes) {
  std::string escaped;
  for (const char byte : ValidUtf8(text)) {
    if (byte == '\\' || byte == '\n' || (in_quotes && byte == '"')) escaped += '\\';
    escaped += byte == '\n' ? 'n' : byte;
  }
  return escaped;
}

std::string LabelText(const Metrics::Labels& labels, bool merged) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text += Format("{}{}=\"{}\"", text.empty() ? '{' : ',', name,
                   merged ? "other" : EscapedForPrometheus(Truncated(value, kMaxLabelValueBytes), true));
  }
  return text.empty() ? text : text + '}';
}

std::string HistogramLines(std::string_view name, const std::vector<double>& buckets, double sum) {
  std::string text;
  for (size_t i = 0; i < buckets.size(); ++i) {
    const std::string bound = kBucketSeconds[i] == kInfinite ? "+Inf" : Format("{}", kBucketSeconds[i]);
    text += Format("{}_bucket{{le=\"{}\"}} {}\n", name, bound, buckets[i]);
  }
  return text + Format("{0}_sum {1}\n{0}_count {2}\n", name, sum, buckets.back());
}

}  // namespace

Metrics::Family& Metrics::FamilyOf(std::string_view name, std::string_view type, std::string_view help) {
  return families_.try_emplace(name, Family{type, help}).first->second;
}

double& Metrics::SeriesOf(Family& family, const Labels& labels) {
  const std::string text = LabelText(labels, /*merged=*/false);
  const bool fits = family.series.size() < kMaxSeries || family.series.contains(text);
  return family.series[fits ? text : LabelText(labels, /*merged=*/true)];
}

void Metrics::Add(const Counter& counter, const Labels& labels, double amount) {
  const std::lock_guard lock(mutex_);
  SeriesOf(FamilyOf(counter.name, "counter", counter.help), labels) += amount;
}

void Metrics::Set(const Gauge& gauge, const Labels& labels, double value) {
  const std::lock_guard lock(mutex_);
  SeriesOf(FamilyOf(gauge.name, "gauge", gauge.help), labels) = value;
}

void Metrics::Observe(const Histogram& histogram, Nanos duration) {
  const double seconds = static_cast<double>(duration) / kSecond;
  const std::lock_guard lock(mutex_);
  Family& family = FamilyOf(histogram.name, "histogram", histogram.help);
  family.buckets.resize(std::size(kBucketSeconds));
  for (size_t i = 0; i < family.buckets.size(); ++i)
    family.buckets[i] += seconds <= kBucketSeconds[i] ? 1 : 0;
  family.sum += seconds;
}

void Metrics::OnScrape(Collector collector) {
  const std::lock_guard lock(mutex_);
  collectors_.push_back(std::move(collector));
}

std::string Metrics::Text() {
  std::unique_lock lock(mutex_);
  const std::vector<Collector> collectors = collectors_;
  lock.unlock();
  for (const Collector& collect : collectors) {
    const Status collected = collect(*this);
    if (!collected) LogLine(collected.error().message);
    Add(kFailedCollectors, {}, collected ? 0 : 1);
  }

  lock.lock();
  std::string text;
  for (const auto& [name, family] : families_) {
    text += Format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, EscapedForPrometheus(family.help, false),
                   family.type);
    for (const auto& [labels, value] : family.series) text += Format("{}{} {}\n", name, labels, value);
    if (!family.buckets.empty()) text += HistogramLines(name, family.buckets, family.sum);
  }
  return text;
}

}  // namespace jankbox::backend
