"""The agent's memory and descriptors over 10,000 captures and app starts. Runs only when named."""

from typing import Iterator

import disk
import tracers
import usage
from agent import Agent, start_agent
from machine import KIB, NEEDS_KERNEL, can_trace_kernel, require, wait_until
from table import Row, judged, series, skipped

CYCLES = 10_000
CHECKS = 5
# 32 bytes are the least that malloc hands out, so one leak in each cycle would be more than this.
ALLOWED_BYTES_PER_CYCLE = 16


def cycle(agent: Agent) -> None:
    with tracers.emitter("sdk", JANKBOX_SOCKET=str(agent.socket)) as app:
        app.nanoseconds_per_event(1, 100)
        agent.report()


def at_rest(agent: Agent) -> tuple[int, int]:
    pid = agent.process.pid
    wait_until(lambda: agent.status()["app_count"] == 0 and not usage.children(pid), "the agent to rest")
    return usage.status_bytes(pid, "RssAnon"), len(usage.descriptors(pid))


def measure() -> Iterator[Row]:
    if not can_trace_kernel():
        yield skipped("soak", NEEDS_KERNEL)
        return
    # A small pool keeps each capture short, and a small quota makes the spool turn over.
    flags = ("--pool.size=256KiB", "--spool.quota=16MiB", f"--capture.max_reports_per_day={CYCLES}")
    with disk.loop_device() as device, start_agent(*flags, device=device) as agent:
        readings = []
        for _ in range(CHECKS):
            for _ in range(CYCLES // CHECKS):
                cycle(agent)
            readings.append(at_rest(agent))
        captures = agent.status()["captures"]["total"]
    require(captures == CYCLES, f"the agent made {captures} captures")
    memory, descriptors = zip(*readings)
    growth = (memory[-1] - memory[0]) / (CYCLES - CYCLES // CHECKS)
    yield Row(f"after each {CYCLES // CHECKS:,} captures and app starts", f"{CYCLES:,} of each")
    yield judged("anonymous memory", series([size / KIB for size in memory], 0) + " KiB",
                 f"<= {ALLOWED_BYTES_PER_CYCLE} B a cycle", growth <= ALLOWED_BYTES_PER_CYCLE)
    yield judged("descriptors", series(descriptors, 0), "no growth", descriptors[-1] <= descriptors[0])
