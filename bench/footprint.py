"""The resident agent's memory and CPU while nothing happens."""

import time
from contextlib import ExitStack
from typing import Iterator

import disk
import tracers
import usage
from agent import start_agent
from machine import MIB, NEEDS_KERNEL, background, can_trace_kernel
from table import Row, judged, skipped

# The agent samples only the benchmark's own processes, so these stand for the rest of a device.
SLEEPERS = 100
SECONDS = 30


def measure() -> Iterator[Row]:
    if not can_trace_kernel():
        yield skipped("the resident agent", NEEDS_KERNEL)
        return
    with ExitStack() as stack:
        for _ in range(SLEEPERS):
            stack.enter_context(background("sleep", 10 * SECONDS))
        agent = stack.enter_context(start_agent(device=stack.enter_context(disk.loop_device())))
        stack.enter_context(tracers.sdk_on(agent))
        agent.report()  # Whatever a capture leaves behind counts too.
        pid = agent.process.pid
        events_before, cpu_before = agent.status()["kernel"]["events"], usage.cpu_nanoseconds(pid)
        time.sleep(SECONDS)
        percent = (usage.cpu_nanoseconds(pid) - cpu_before) / (SECONDS * 1e9) * 100
        rate = (agent.status()["kernel"]["events"] - events_before) / SECONDS
        pss = usage.pss_beyond(pid, "jankbox-pool") / MIB
        rings = agent.kernel_ring_bytes() / MIB
    yield judged("PSS beyond the pool", f"{pss:.2f} MiB", "<= 4", pss <= 4)
    yield judged(f"CPU, with {SLEEPERS} processes and an idle app",
                 f"{percent:.3f}% at {rate:,.0f} kernel events/s", "<= 0.1", percent <= 0.1)
    yield Row("kernel rings", f"{rings:.1f} MiB")
