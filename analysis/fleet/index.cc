#include "analysis/fleet/index.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_set>

#include "base/text.h"

namespace jankbox::fleet {
namespace {

constexpr size_t kMostFacets = 100;

bool Allows(const std::string& wanted, const std::string& text) { return wanted.empty() || wanted == text; }

class FacetTotals {
 public:
  // `name` must outlive the totals.
  void Add(std::string_view name, const Origin& origin, uint64_t glitches) {
    Part& part = parts_[name];
    part.devices.Add(*origin.device);
    part.count += glitches;
    part.hours.Add(origin.time, glitches);
  }

  std::vector<Facet> Largest(const Trend& axis) const {
    std::vector<Facet> facets;
    facets.reserve(parts_.size());
    for (const auto& [name, part] : parts_)
      facets.push_back({std::string(name), part.devices.size(), part.count, part.hours.CountOnAxis(axis)});
    std::sort(facets.begin(), facets.end(), [](const Facet& a, const Facet& b) {
      return std::tie(b.devices, b.count, a.name) < std::tie(a.devices, a.count, b.name);
    });
    facets.resize(std::min(facets.size(), kMostFacets));
    return facets;
  }

 private:
  struct Part {
    DeviceSet devices;
    uint64_t count = 0;
    HourlyCounts hours;
  };
  std::unordered_map<std::string_view, Part> parts_;
};

// Returns the items on `page` when they are sorted largest first.
template <class Item>
std::vector<Item> LargestOnPage(std::vector<Item> items, Page page) {
  if (page.offset >= items.size()) return {};
  const auto begin = items.begin() + page.offset;
  const auto end = begin + std::min(page.limit, items.size() - page.offset);
  std::nth_element(items.begin(), begin, items.end(), std::greater());
  std::nth_element(begin, end, items.end(), std::greater());
  std::sort(begin, end, std::greater());
  return {begin, end};
}

bool HasEveryWord(const std::string& note, const std::vector<std::string_view>& lowercase_words) {
  if (lowercase_words.empty()) return true;
  const std::string text = Lowercase(note);
  return std::all_of(lowercase_words.begin(), lowercase_words.end(),
                     [&](std::string_view word) { return text.find(word) != std::string::npos; });
}

}  // namespace

void Index::Add(const Arrival& arrival, const Digest& digest) {
  const auto credible = [&](Nanos time) { return CredibleTime(time, arrival.received); };
  Entry entry{.bundle = arrival.bundle,
              .serial = arrival.serial,
              .origin = interned_.OriginOf(digest, arrival.device, credible(digest.time)),
              .thresholds = strings_.Intern(digest.thresholds),
              .own_key = digest.own_key,
              .reports = digest.reports};
  entry.groups.reserve(digest.groups.size());
  for (const GroupDigest& group : digest.groups)
    entry.groups.push_back({interned_.LabelOf(group), group.durations});
  entry.latencies.reserve(digest.latencies.size());
  for (const LatencyDigest& latency : digest.latencies)
    entry.latencies.push_back(
        {strings_.Intern(latency.disk), strings_.Intern(latency.operation), latency.histogram});
  for (ReportDigest& report : entry.reports) report.time = credible(report.time);
  entries_.push_back(std::move(entry));
}

void Index::RemoveIf(const std::function<bool(int64_t)>& is_gone) {
  std::erase_if(entries_, [&](const Entry& entry) { return is_gone(entry.serial); });
}

bool Index::Matches(const Filter& filter, const GroupGlitches& group) {
  const GroupLabel& label = *group.label;
  return Allows(filter.group, label.key) && Allows(filter.app, label.name.app) &&
         Allows(filter.cause, label.name.root_cause);
}

bool Index::Matches(const Filter& filter, const Entry& entry) {
  const Origin& origin = *entry.origin;
  return origin.time >= filter.since && origin.time < filter.until &&
         Allows(filter.build, origin.build->text) && Allows(filter.model, origin.model->text) &&
         Allows(filter.device, origin.device->text) &&
         (!filter.FiltersGlitches() ||
          std::any_of(entry.groups.begin(), entry.groups.end(),
                      [&](const GroupGlitches& group) { return Matches(filter, group); }));
}

FleetOverview Index::Overview(const Filter& filter) const {
  FleetOverview overview;
  DeviceSet devices, own_key_devices;
  std::unordered_set<const GroupLabel*> groups;
  HourlyCounts hours;
  FacetTotals builds, models, apps, causes;
  for (const Entry& entry : entries_) {
    if (!Matches(filter, entry)) continue;
    const Origin& origin = *entry.origin;
    uint64_t glitches = 0;
    for (const GroupGlitches& group : entry.groups) {
      if (!Matches(filter, group)) continue;
      glitches += group.durations.size();
      groups.insert(group.label);
      apps.Add(group.label->name.app, origin, group.durations.size());
      causes.Add(group.label->name.root_cause, origin, group.durations.size());
    }
    ++overview.bundles;
    overview.glitches += glitches;
    overview.reports += entry.reports.size();
    devices.Add(*origin.device);
    if (entry.own_key) own_key_devices.Add(*origin.device);
    hours.Add(origin.time, glitches);
    builds.Add(origin.build->text, origin, glitches);
    models.Add(origin.model->text, origin, glitches);
  }
  const Trend axis = hours.Axis();
  overview.devices = devices.size();
  overview.groups = groups.size();
  overview.own_key_devices = own_key_devices.size();
  overview.trend = hours.CountOnAxis(axis);
  overview.builds = builds.Largest(axis);
  overview.models = models.Largest(axis);
  overview.apps = apps.Largest(axis);
  overview.causes = causes.Largest(axis);
  return overview;
}

Paged<Group> Index::Groups(const Filter& filter, Page page) const {
  Grouper grouper;
  // Go newest first, because a group's example bundles then seldom need replacing.
  for (auto entry = entries_.rbegin(); entry != entries_.rend(); ++entry) {
    grouper.RecordBuild(*entry->origin);
    if (!Matches(filter, *entry)) continue;
    for (const GroupGlitches& group : entry->groups) {
      if (Matches(filter, group)) grouper.Add(entry->origin, *group.label, group.durations);
    }
  }
  return grouper.Groups(page);
}

Paged<int64_t> Index::Bundles(const Filter& filter, Page page) const {
  std::vector<std::pair<Nanos, int64_t>> found;
  for (const Entry& entry : entries_) {
    if (Matches(filter, entry)) found.emplace_back(entry.origin->time, entry.bundle);
  }
  Paged<int64_t> bundles{.total = found.size(), .page = page};
  for (const auto& [time, bundle] : LargestOnPage(std::move(found), page)) bundles.items.push_back(bundle);
  return bundles;
}

Paged<Report> Index::Reports(const Filter& filter, const std::string& search, Page page) const {
  const std::string lowercase = Lowercase(search);
  const std::vector<std::string_view> words = Words(lowercase);
  const Filter source{.build = filter.build, .model = filter.model, .device = filter.device};
  std::vector<std::tuple<Nanos, int64_t, const ReportDigest*, const Origin*>> found;
  for (const Entry& entry : entries_) {
    if (entry.reports.empty() || !Matches(source, entry)) continue;
    for (const ReportDigest& report : entry.reports) {
      const bool chosen =
          std::any_of(entry.groups.begin(), entry.groups.end(), [&](const GroupGlitches& one) {
            return one.label->key == report.group_key && Matches(filter, one);
          });
      if (chosen && report.time >= filter.since && report.time < filter.until &&
          HasEveryWord(report.note, words))
        found.emplace_back(report.time, entry.bundle, &report, entry.origin.get());
    }
  }
  Paged<Report> reports{.total = found.size(), .page = page};
  for (const auto& [time, bundle, report, origin] : LargestOnPage(std::move(found), page))
    reports.items.push_back(
        {*report, {origin->id, origin->device->text}, origin->build->text, origin->model->text});
  return reports;
}

std::vector<StorageLatency> Index::Latencies(const Filter& filter) const {
  using Series = std::tuple<const InternedString*, const InternedString*, const InternedString*>;
  std::map<Series, std::pair<DeviceSet, LatencyHistogram>> sums;
  for (const Entry& entry : entries_) {
    if (!Matches(filter, entry)) continue;
    for (const Latency& latency : entry.latencies) {
      auto& [devices, histogram] = sums[{entry.origin->model, latency.disk, latency.operation}];
      devices.Add(*entry.origin->device);
      histogram.AddPacked(latency.histogram);
    }
  }
  std::vector<StorageLatency> latencies;
  for (auto& [series, sum] : sums) {
    const auto [model, disk, operation] = series;
    latencies.push_back({model->text, disk->text, operation->text, sum.first.size(), std::move(sum.second)});
  }
  std::sort(latencies.begin(), latencies.end(), [](const StorageLatency& a, const StorageLatency& b) {
    return std::tie(a.model, a.disk, a.operation) < std::tie(b.model, b.disk, b.operation);
  });
  return latencies;
}

void Index::AddBundlesTo(Cohort& cohort, const Filter& filter) const {
  // Every bundle counts towards how many of the captures are here, whichever glitches are chosen.
  const Filter source{filter.build, filter.model, filter.device, filter.since, filter.until};
  std::unordered_map<uint64_t, DeviceRecord*> records;
  for (const Entry& entry : entries_) {
    if (!Matches(source, entry)) continue;
    const InternedString& device = *entry.origin->device;
    DeviceRecord*& record = records[uint64_t{entry.thresholds->number} << 32 | device.number];
    if (record == nullptr) record = &cohort.records[entry.thresholds->text][device.text];
    ++record->bundles;
    for (const GroupGlitches& group : entry.groups) {
      if (Matches(filter, group)) record->glitches.emplace_back(group.label, group.durations.size());
    }
  }
}

}  // namespace jankbox::fleet
