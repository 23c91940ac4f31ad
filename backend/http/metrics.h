// This process's counters, gauges and histograms, for Prometheus. Safe from any thread. A metric is a
// constant beside the code that updates it, and appears once it has been used:
//
//   constexpr Counter kReplays{"jankbox_replays_total", "Replays that have ended."};
//   services.metrics->Add(kReplays, {{"outcome", "faithful"}});
//
// A label's values must come from a short, fixed list: never a device, an app or a path.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/result.h"

namespace jankbox::backend {

struct Counter {
  std::string_view name;  // Ends in _total.
  std::string_view help;
};

struct Gauge {
  std::string_view name;
  std::string_view help;
};

struct Histogram {
  std::string_view name;  // Ends in _seconds.
  std::string_view help;
};

class Metrics {
 public:
  using Labels = std::vector<std::pair<std::string_view, std::string_view>>;
  // Sets the gauges whose values must be looked up.
  using Collector = std::function<Status(Metrics&)>;

  // Further series of one metric are merged into one, with "other" for every label.
  static constexpr size_t kMaxSeries = 500;

  void Add(const Counter& counter, const Labels& labels = {}, double amount = 1);
  void Set(const Gauge& gauge, const Labels& labels, double value);
  void Observe(const Histogram& histogram, Nanos duration);
  // The collector runs before each Text, and may block. A failure is logged and counted, and the scrape goes
  // on.
  void OnScrape(Collector collector);

  // Returns all metrics in Prometheus's text format, version 0.0.4.
  std::string Text();

 private:
  struct Family {
    std::string_view type;
    std::string_view help;
    std::map<std::string, double> series;  // By their labels, as written.
    std::vector<double> buckets;           // A histogram's counts, each including those before it.
    double sum = 0;
  };

  Family& FamilyOf(std::string_view name, std::string_view type, std::string_view help);
  static double& SeriesOf(Family& family, const Labels& labels);

  std::mutex mutex_;
  std::map<std::string_view, Family> families_;
  std::vector<Collector> collectors_;
};

}  // namespace jankbox::backend
