#include "analysis/diagnosis/explain.h"

#include "analysis/diagnosis/disk_blame.h"
#include "analysis/diagnosis/group_name.h"
#include "analysis/diagnosis/libc_calls.h"
#include "analysis/diagnosis/longest.h"
#include "analysis/diagnosis/thread_account.h"
#include "analysis/diagnosis/wait_chain.h"
#include "analysis/diagnosis/wording.h"

namespace jankbox::analysis {
namespace {

constexpr size_t kRequestsOfGlitch = 3;

Span SpanOf(const Glitch& glitch) { return {glitch.start, glitch.start + glitch.duration}; }

// A frame that one thread begins and another ends passes over when the first wakes or starts the second.
std::vector<Leg> LegsOf(Inquiry& inquiry, const Frame* frame, const Glitch& glitch) {
  const Span span = SpanOf(glitch);
  if (frame == nullptr || frame->end_tid == 0 || frame->end_tid == glitch.tid) return {{glitch.tid, span}};
  Nanos handed_over = std::clamp(frame->begun, span.begin, span.end);
  if (const Thread* ender = inquiry.trace.FindThread(frame->end_tid)) {
    const auto intervals = ItemsDuring<StateInterval>(ender->states, {handed_over, span.end});
    inquiry.Afford(intervals.size());
    const auto woken = std::find_if(intervals.begin(), intervals.end(), [&](const StateInterval& wait) {
      return wait.waker_tid == glitch.tid && wait.context == events::Context::kTask;
    });
    if (woken != intervals.end()) handed_over = std::min(woken->span.end, span.end);
  }
  return {{glitch.tid, {span.begin, handed_over}}, {frame->end_tid, {handed_over, span.end}}};
}

// The innermost slice that holds much of the time, or else the kernel function that the thread was found in.
TextId SiteOf(Inquiry& inquiry, const Leg& leg) {
  const auto slices = ItemsWith(inquiry.trace.slices, &Slice::tid, leg.tid);
  std::map<std::pair<uint32_t, TextId>, Nanos> times;  // By depth and name.
  Nanos most = 0;
  if (inquiry.Afford(slices.size() / 16)) {
    for (const Slice& slice : slices) {
      if (slice.span.begin >= leg.span.end) break;
      const Nanos time = slice.span.Within(leg.span).length();
      if (time > 0 && inquiry.Afford(0)) most = std::max(most, times[{slice.depth, slice.name}] += time);
    }
  }
  for (auto entry = times.rbegin(); entry != times.rend(); ++entry) {
    if (entry->second > most / 2 && entry->second > leg.span.length() / 4) return entry->first.second;
  }
  const ThreadSample* sample = inquiry.SampleDuring(leg.tid, leg.span);
  return sample != nullptr ? sample->wait_function : 0;
}

Culprit CulpritOf(const Trace& trace, const Ending& root, uint32_t own_pid) {
  const uint32_t id = root.charge.id;
  if (root.charge.party == Party::kSystem) return {CulpritKind::kSystem};
  if (root.charge.party == Party::kDevice)
    return {CulpritKind::kDevice, 0, trace.devices[id].number, trace.devices[id].name};
  if (root.charge.party != Party::kProcess) return {};
  return {id == own_pid ? CulpritKind::kSelf : CulpritKind::kProcess, id, "",
          trace.Text(CulpritName(trace, root))};
}

std::vector<ChainLink> ChainOf(const Trace& trace, const Finding& finding) {
  std::vector<ChainLink> chain;
  const Ending& root = finding.root;
  const auto add = [&](uint32_t tid, Cause cause, Nanos start, Nanos time, Nanos named_at) {
    const Task task = trace.TaskAt(tid, named_at);
    chain.push_back({task.pid, tid, trace.Text(task.name), cause, start, time});
  };
  for (const Step& step : root.path) {
    const bool at_root = &step == &root.path.back() || finding.cause == Cause::kDeadlock;
    add(step.tid, at_root ? root.charge.cause : Cause::kLockWait, step.start, step.time, step.longest.end);
  }
  const Span wait = root.share.longest;
  for (const uint32_t tid : root.share.relays)
    add(tid, root.charge.cause, wait.begin, wait.length(), wait.end);
  return chain;
}

// Under disk_busy, the culprit's own come first.
std::vector<SlowRequest> RequestsOf(Inquiry& inquiry, const Ending& root, Span glitch) {
  if (root.share.device == kNoDevice) return {};
  const Span span = root.charge.cause == Cause::kDiskStalled ? root.share.longest : glitch;
  const auto services = ItemsDuring(inquiry.disks.ServicesOf(root.share.device), span);
  if (!inquiry.Afford(services.size())) return {};
  Longest<Request> slowest(kRequestsOfGlitch);
  for (const Service& service : services) {
    const bool of_culprit = root.charge.party == Party::kProcess && service.request->pid == root.charge.id;
    slowest.Offer(*service.request, service.request->span.length() + (of_culprit ? kNever : 0));
  }
  std::vector<SlowRequest> requests;
  for (const Request* request : slowest.items()) requests.push_back(DescribeRequest(inquiry.trace, *request));
  return requests;
}

// It is made from text as recorded, so that real names do not change it.
std::string GroupKey(const Trace& trace, const Glitch& glitch, TextId site, const Ending& root) {
  Culprit culprit = glitch.culprit;
  if (culprit.kind == CulpritKind::kProcess) culprit.name = trace.RecordedText(CulpritName(trace, root));
  return NameGroup(glitch.app, trace.RecordedText(site), glitch.root_cause, culprit).Key();
}

Finding Unexplained(Doubt doubt) { return {.root = {.charge = Charge::Doubted(doubt)}}; }

void Conclude(Inquiry& inquiry, Finding finding, TextId site, Glitch& glitch) {
  const Trace& trace = inquiry.trace;
  if (inquiry.exhausted()) finding = Unexplained(Doubt::kTooMuchWork);
  glitch.site = trace.Text(site);
  glitch.cause = finding.cause;
  glitch.root_cause = finding.root.charge.cause;
  glitch.culprit = CulpritOf(trace, finding.root,
                             glitch.app.empty() && glitch.kind != GlitchKind::kThreadStall ? 0 : glitch.pid);
  glitch.chain = ChainOf(trace, finding);
  glitch.requests = RequestsOf(inquiry, finding.root, SpanOf(glitch));
  glitch.group_key = GroupKey(trace, glitch, site, finding.root);
  glitch.evidence = EvidenceFor(glitch, finding, inquiry);
  AddCallEvidence(inquiry, glitch);
  glitch.missing = MissingFrom(finding, glitch.duration);
  glitch.summary = SummaryOf(glitch, finding, trace);
}

}  // namespace

void ExplainThread(Inquiry& inquiry, const Frame* frame, Glitch& glitch) {
  if (inquiry.exhausted()) return LeaveUnexplained(inquiry, Doubt::kTooMuchWork, glitch);
  const std::vector<Leg> legs = LegsOf(inquiry, frame, glitch);
  for (const Leg& leg : legs) AddStates(inquiry, leg.tid, leg.span, glitch.breakdown);
  const Leg& longest = legs.back().span.length() > legs.front().span.length() ? legs.back() : legs.front();
  glitch.tid = longest.tid;
  Finding finding = Weigh(inquiry.trace, FollowWaits(inquiry, legs));
  // One sample says nothing of the time around it, unless what it found can never end.
  if (inquiry.trace.switches.empty() && finding.root.charge.cause != Cause::kDeadlock) {
    finding = Unexplained(Doubt::kNoScheduler);
  }
  Conclude(inquiry, std::move(finding), SiteOf(inquiry, longest), glitch);
}

void ExplainRequest(Inquiry& inquiry, uint32_t device, Glitch& glitch) {
  const Span span = SpanOf(glitch);
  const Span seen = span.Within(inquiry.trace.window());
  Finding finding = Unexplained(Doubt::kNoRequest);
  if (inquiry.DoubtAbout(seen) == Doubt::kLostEvents) {
    // Lost completions would make a busy device look stalled.
    finding = Unexplained(Doubt::kLostEvents);
  } else if (device != kNoDevice && inquiry.disks.LoadDuring(device, seen).busy > seen.length() / 2) {
    const bool by_kernel = inquiry.trace.TaskAt(glitch.tid, span.begin).kernel_thread;
    Ledger ledger;
    ChargeDiskWaits(inquiry, by_kernel ? 0 : glitch.pid, device, {{seen}, seen}, ledger);
    finding = Weigh(inquiry.trace, EndingsOf(ledger, 0));
  }
  glitch.breakdown = {.io = glitch.duration};
  Conclude(inquiry, std::move(finding), 0, glitch);
}

void LeaveUnexplained(Inquiry& inquiry, Doubt doubt, Glitch& glitch) {
  glitch.breakdown = {.unknown = glitch.duration};
  Conclude(inquiry, Unexplained(doubt), 0, glitch);
}

}  // namespace jankbox::analysis
