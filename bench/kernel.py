"""What kernel events cost: the agent's CPU beside trace-cmd's, and room in the pool."""

import os
import sys
import time
from contextlib import ExitStack
from dataclasses import dataclass
from statistics import median
from typing import Callable, Iterator

import disk
import trace_cmd
import usage
from agent import start_agent
from machine import MIB, NEEDS_KERNEL, background, can_trace_kernel, require, wait_until
from table import Row, judged, series, skipped

ROUNDS = 7
SECONDS = 2


@dataclass
class Round:
    iops: float
    nanoseconds_per_event: float
    events: int
    lost: int


def under_fio(device: str, cpu_nanoseconds: Callable[[], int], events: Callable[[], int],
              lost: Callable[[], int]) -> Round:
    """Leaves out the recorder's start and end."""
    events_before, cpu_before = events(), cpu_nanoseconds()
    iops = disk.measure_iops(device, SECONDS)
    time.sleep(0.3)  # For the rest to be drained.
    cpu, count = cpu_nanoseconds() - cpu_before, events() - events_before
    require(count > 2 * iops * SECONDS, "a recorder missed fio's requests")
    return Round(iops, cpu / count, count, lost())


def compare_with_trace_cmd(device: str) -> Iterator[Row]:
    untraced, ours, theirs = [], [], []
    for _ in range(ROUNDS):
        untraced.append(disk.measure_iops(device, SECONDS))
        with start_agent(device=device) as agent:
            options = trace_cmd.options_like(agent.instance)
            ours.append(under_fio(device, lambda: usage.cpu_nanoseconds(agent.process.pid),
                                  lambda: int(agent.status()["kernel"]["events"]),
                                  lambda: int(agent.status()["kernel"]["lost_events"])))
        with trace_cmd.record(options) as peer:
            theirs.append(under_fio(device, peer.cpu_nanoseconds, lambda: peer.count("read events"),
                                    lambda: peer.count("overrun")))

    cpu = [median(each.nanoseconds_per_event for each in rounds) for rounds in (ours, theirs)]
    yield judged("CPU per event under fio: agent / trace-cmd",
                 f"{series(cpu, 0)} ns = {cpu[0] / cpu[1]:.2f} x", "<= 1.5", cpu[0] <= 1.5 * cpu[1])
    lost = [sum(each.lost for each in rounds) for rounds in (ours, theirs)]
    millions = sum(each.events for each in ours) / 1e6
    yield judged("events lost: agent / trace-cmd", f"{series(lost, 0)}, of {millions:.0f} million", "0",
                 lost[0] == 0)
    iops = [median(each.iops for each in rounds) for rounds in (ours, theirs)]
    yield judged("IOPS: agent / trace-cmd", f"{series(iops, 0)} = {iops[0] / iops[1]:.2f} x", ">= 0.95",
                 iops[0] >= 0.95 * iops[1])
    yield Row("IOPS with no tracing", f"{median(untraced):,.0f}")


def bytes_per_switch(device: str) -> Row:
    """Charges a whole pool, with its padding and all other records, to the switches that come out of it."""
    pool = 4 * MIB
    cpu = min(os.sched_getaffinity(0))
    yielder = f"import os; os.sched_setaffinity(0, [{cpu}])\nwhile True: os.sched_yield()"
    with start_agent(f"--pool.size={pool}B", device=device) as agent:
        with ExitStack() as stack:
            for _ in range(2):
                stack.enter_context(background(sys.executable, "-c", yielder))
            wait_until(agent.has_wrapped, "switches to fill the pool")
        bundle = agent.bundle(agent.report())
        switches = sum(event == "switch" for event, in bundle.columns("sched", "event"))
    require(switches > 0, "the bundle has no switches")
    return judged("pool bytes per sched_switch", f"{pool / switches:.1f}", "<= 24", pool / switches <= 24)


def measure() -> Iterator[Row]:
    if not can_trace_kernel():
        yield skipped("kernel events", NEEDS_KERNEL)
        return
    with disk.loop_device() as device:
        yield bytes_per_switch(device)
        yield from compare_with_trace_cmd(device)
