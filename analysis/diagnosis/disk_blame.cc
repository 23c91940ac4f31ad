#include "analysis/diagnosis/disk_blame.h"

#include "base/units.h"

namespace jankbox::analysis {
namespace {

// Less writeback than this is the filesystem's housekeeping, and nobody's doing.
constexpr double kLeastWriteback = kMiB;
// Dirtied bytes are estimates. If they come to less than this share of the writeback, the rest is unknown.
constexpr double kLeastDirtyCover = 0.25;

struct ServedTime {
  Nanos stalled = 0;
  Nanos writeback = 0;  // Files' contents, written by the kernel's threads for whoever dirtied them.
  std::map<uint32_t, Nanos> by_pid;
};

bool IsByKernel(const Trace& trace, const Request& request) {
  // io-tracer on Android gives a pid and no tid.
  const uint32_t tid = request.tid != 0 ? request.tid : request.pid;
  return request.pid == 0 || trace.TaskAt(tid, request.span.begin).kernel_thread;
}

// The journal's own blocks are in none of the sums: they are written for all who use the filesystem.
ServedTime SumServices(Inquiry& inquiry, uint32_t device, const std::vector<Span>& waits) {
  ServedTime served;
  for (const Span wait : waits) {
    const auto services = ItemsDuring(inquiry.disks.ServicesOf(device), wait);
    if (!inquiry.Afford(services.size())) break;
    for (const Service& service : services) {
      const Nanos time = service.span.Within(wait).length();
      if (service.stalled) {
        served.stalled += time;
      } else if (!IsByKernel(inquiry.trace, *service.request)) {
        served.by_pid[service.request->pid] += time;
      } else if (WritesData(inquiry.trace, *service.request)) {
        served.writeback += time;
      }
    }
  }
  return served;
}

// From a second before the waits, since a flush during them drains what was written then.
double WritebackBytes(Inquiry& inquiry, uint32_t device, Span span) {
  const auto requests = inquiry.disks.RequestsEnding({span.begin - kSecond, span.end});
  if (!inquiry.Afford(requests.size())) return 0;
  double bytes = 0;
  for (const Request& request : requests) {
    if (request.device == device && WritesData(inquiry.trace, request) &&
        IsByKernel(inquiry.trace, request)) {
      bytes += static_cast<double>(BytesOf(request));
    }
  }
  return bytes;
}

struct Dirtier {
  double bytes = 0;  // Less what it wrote out itself.
  TextId name = 0;
};

// The latest to dirty pages, as far back as it takes to account for `bytes`.
std::map<uint32_t, Dirtier> FindDirtiers(Inquiry& inquiry, uint32_t device, Nanos until, double bytes) {
  std::map<uint32_t, Dirtier> dirtiers;
  const auto rows = ItemsWith(inquiry.trace.dirtyings, &Dirtying::device, device);
  if (!inquiry.Afford(rows.size())) return dirtiers;
  double covered = 0;
  Nanos reached = kNever;
  for (auto row = rows.rbegin(); row != rows.rend(); ++row) {
    // Rows that overlap are taken together, or the last process to begin one would get all the blame.
    if (row->span.begin > until || (covered >= bytes && row->span.end < reached)) continue;
    if (covered < bytes) reached = row->span.begin;
    Dirtier& dirtier = dirtiers[row->pid];
    covered -= std::max(dirtier.bytes, 0.0);
    dirtier.bytes += static_cast<double>(row->dirtied_bytes) - static_cast<double>(row->written_bytes);
    covered += std::max(dirtier.bytes, 0.0);
    if (dirtier.name == 0) dirtier.name = row->name;
  }
  std::erase_if(dirtiers, [](const auto& entry) { return entry.second.bytes <= 0; });
  return dirtiers;
}

}  // namespace

void ChargeDiskWaits(Inquiry& inquiry, uint32_t pid, uint32_t device, const DiskWaits& waits,
                     Ledger& ledger) {
  const Span hull{waits.spans.front().begin, waits.spans.back().end};
  Nanos total = 0;
  for (const Span wait : waits.spans) total += wait.length();
  const auto charge_of = [&](uint32_t user) {
    return inquiry.BlameProcess(user == pid ? Cause::kOwnIo : Cause::kDiskBusy, user, hull.begin);
  };
  const auto add = [&](Charge charge, Nanos time) -> Share& {
    Share& share = ledger[charge];
    if (time >= share.time) {
      share.device = device;
      share.relays = waits.relays;
    }
    share.Add(waits.longest, time);
    share.parts += waits.spans.size() - 1;
    return share;
  };

  const ServedTime served = SumServices(inquiry, device, waits.spans);
  if (served.stalled > 0) add({Cause::kDiskStalled, Party::kDevice, device}, served.stalled);

  std::map<Charge, double> weights;
  for (const auto& [user, time] : served.by_pid) weights[charge_of(user)] += static_cast<double>(time);
  std::map<uint32_t, Dirtier> dirtiers;
  if (const double bytes = served.writeback > 0 ? WritebackBytes(inquiry, device, hull) : 0;
      bytes >= kLeastWriteback) {
    dirtiers = FindDirtiers(inquiry, device, hull.end, bytes);
    double covered = 0;
    for (const auto& [user, dirtier] : dirtiers) covered += dirtier.bytes;
    const double whole = covered < bytes * kLeastDirtyCover ? bytes : covered;
    const double time_per_byte = static_cast<double>(served.writeback) / whole;
    for (const auto& [user, dirtier] : dirtiers) weights[charge_of(user)] += dirtier.bytes * time_per_byte;
    if (whole > covered)
      weights[Charge::Doubted(Doubt::kNoDirtier, Cause::kDiskBusy)] += (whole - covered) * time_per_byte;
  }

  // The rest of the time, such as the journal's, is shared out in proportion. But a few requests of a
  // passer-by do not earn it all of that.
  const auto unstalled = static_cast<double>(total - served.stalled);
  double known = 0;
  for (const auto& [charge, weight] : weights) known += weight;
  if (const double least = unstalled / 4; known < least) {
    const bool has_own_io = pid != 0 && inquiry.disks.Uses(pid, device);
    weights[has_own_io ? charge_of(pid) : Charge::Doubted(Doubt::kKernelWork)] += least - known;
    known = least;
  }
  for (const auto& [charge, weight] : weights) {
    if (weight <= 0) continue;
    Share& share = add(charge, static_cast<Nanos>(unstalled * weight / known));
    const auto dirtier = charge.party == Party::kProcess ? dirtiers.find(charge.id) : dirtiers.end();
    if (dirtier == dirtiers.end()) continue;
    share.dirtied_bytes = static_cast<uint64_t>(std::min(dirtier->second.bytes, static_cast<double>(kNever)));
    share.dirtier_name = dirtier->second.name;
  }
}

}  // namespace jankbox::analysis
