"""The CPU time of one jankbox_counter, beside other tracers."""

from contextlib import ExitStack
from statistics import median
from typing import Iterator

import tracers
from machine import MIB, NEEDS_KERNEL, can_trace_kernel, require
from table import Row, judged, series, skipped
from tracers import Tracer

MEMORY = 16 * MIB
THREADS = (1, 2, 60)
ROUNDS = 15
# For each thread. It is longer than a time slice, so that threads which share a CPU preempt each other.
TURN_NANOSECONDS = 10e6

BEST, ATOMIC, PORTABLE = "jankbox, default path", "jankbox, atomic", "jankbox, atomic and clock_gettime"
FLOOR, LTTNG, MARKER = "floor: timestamp and copy", "LTTng-UST, snapshot mode", "ftrace's trace_marker_raw"


def interleave(contenders: dict[str, Tracer], threads: int) -> dict[str, float]:
    """Median ns per event. All take turns, so that a slow moment of the machine falls on all alike."""
    turn = max(TURN_NANOSECONDS * threads, 4 * TURN_NANOSECONDS)
    events = {name: int(turn / tracer.nanoseconds_per_event(threads, 600_000))
              for name, tracer in contenders.items()}
    rounds = [{name: contenders[name].nanoseconds_per_event(threads, count) for name, count in events.items()}
              for _ in range(ROUNDS if threads < 10 else ROUNDS // 2)]
    return {name: median(costs[name] for costs in rounds) for name in contenders}


def check_recording(name: str, tracer: Tracer) -> None:
    if tracer.read_back:
        first = tracer.recorded
        tracer.nanoseconds_per_event(1, 10_000)
        require(tracer.survivors() >= set(range(first, tracer.recorded)), f"{name} was not recording")


def while_recording() -> Iterator[Row]:
    setups = {
        FLOOR: tracers.emitter("floor"),
        "floor, with clock_gettime": tracers.emitter("floor-monotonic"),
        BEST: tracers.jankbox(MEMORY),
        ATOMIC: tracers.jankbox(MEMORY, "--pool.write_path=atomic"),
        PORTABLE: tracers.jankbox(MEMORY, "--pool.write_path=atomic", "--pool.clock=monotonic"),
        "a ring under a mutex": tracers.emitter("mutex"),
        LTTNG: tracers.lttng(MEMORY),
    }
    if can_trace_kernel():
        setups[MARKER] = tracers.ftrace(MEMORY)
    with ExitStack() as stack:
        contenders = {name: stack.enter_context(setup) for name, setup in setups.items()}
        by_threads = [interleave(contenders, threads) for threads in THREADS]
        for name, tracer in contenders.items():
            check_recording(name, tracer)

    def ratios(slower: str, faster: str) -> list[float]:
        return [costs[slower] / costs[faster] for costs in by_threads]

    yield Row("CPU time per event, at", series(THREADS, 0) + " threads")
    for name in contenders:
        yield Row(name, series([costs[name] for costs in by_threads]) + " ns")
    if MARKER not in contenders:
        yield skipped(MARKER, NEEDS_KERNEL)
    over_floor = ratios(BEST, FLOOR)
    yield judged(f"{BEST}: over the floor", series(over_floor, 2) + " x", "<= 1.5", max(over_floor) <= 1.5)
    for name, target in ((BEST, 10), (ATOMIC, 7), (PORTABLE, 5)):
        lead = ratios(LTTNG, name)
        yield judged(f"{name}: faster than LTTng", series(lead) + " x", f">= {target}", min(lead) >= target)


def while_off() -> Iterator[Row]:
    with tracers.emitter("sdk") as sdk, tracers.emitter("lttng") as lttng:
        ours, theirs = interleave({"sdk": sdk, "lttng": lttng}, 1).values()
    yield judged("no agent, beside a disabled LTTng tracepoint",
                 f"{ours:.2f} / {theirs:.2f} ns = {ours / theirs:.2f} x", "<= 2", ours <= 2 * theirs)


def measure() -> Iterator[Row]:
    yield from while_recording()
    yield from while_off()
