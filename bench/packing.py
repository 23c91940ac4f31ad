"""A capture of a pool that fio has filled: the packer's CPU and memory, and the bundle's size."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Iterator

import disk
import usage
from agent import Agent, start_agent
from machine import MIB, NEEDS_KERNEL, can_trace_kernel, require, wait_until
from table import Row, judged, skipped

SMALL, LARGE = 16, 160


@dataclass
class Capture:
    packer_seconds: float = 0
    packer_peak: int = 0
    total_peak: int = 0  # The agent, its pool, its kernel rings, the frozen window and the packer.
    requests: int = 0
    request_bytes: int = 0
    bundle_bytes: int = 0

    def sample(self, agent: Agent, helpers: list[int]) -> None:
        files = usage.memory_files(agent.process.pid)
        total = usage.pss_beyond(agent.process.pid, "/memfd:") + agent.kernel_ring_bytes()
        for helper in helpers:
            with suppress(OSError):
                own_files, own = usage.memory_files(helper), usage.status_bytes(helper, "RssAnon", "RssFile")
                # Until its exec, a helper has the agent's memory and descriptors.
                if usage.arguments(helper)[1:] == ["pack"]:
                    self.packer_peak = max(self.packer_peak, own + sum(own_files.values()),
                                           usage.status_bytes(helper, "VmHWM"))
                    files |= own_files
                    total += own
        self.total_peak = max(self.total_peak, total + sum(files.values()))


def capture_full_pool(device: str, mebibytes: int) -> Capture:
    capture = Capture()
    with ThreadPoolExecutor() as threads, start_agent(f"--pool.size={mebibytes}MiB", device=device) as agent:
        pid = agent.process.pid
        with disk.keep_busy(device):
            wait_until(agent.has_wrapped, "fio to fill the pool")
        cpu_before = usage.ended_children_cpu_seconds(pid)
        report = threads.submit(agent.report)
        while not report.done():
            capture.sample(agent, usage.children(pid))
            time.sleep(0.002)
        capture.packer_seconds = usage.ended_children_cpu_seconds(pid) - cpu_before
        bundle = agent.bundle(report.result())
        capture.requests = bundle.manifest["rows_written"]["ds"]
        capture.request_bytes = sum(file.stat().st_size for file in bundle.files("ds"))
        capture.bundle_bytes = bundle.path.stat().st_size
    require(min(capture.requests, capture.packer_peak, capture.packer_seconds) > 0, "no packing was seen")
    return capture


def measure() -> Iterator[Row]:
    if not can_trace_kernel():
        yield skipped("packing", NEEDS_KERNEL)
        return
    with disk.loop_device() as device:
        small, large = capture_full_pool(device, SMALL), capture_full_pool(device, LARGE)
    yield judged(f"{SMALL} MiB: CPU", f"{small.packer_seconds:.2f} s", "<= 1.5", small.packer_seconds <= 1.5)
    yield judged(f"{SMALL} MiB: peak memory, with the window", f"{small.packer_peak / MIB:.1f} MiB", "<= 64",
                 small.packer_peak <= 64 * MIB)
    per_request = small.request_bytes / small.requests
    yield judged(f"{SMALL} MiB: bytes a request, in ds", f"{per_request:.1f}, of {small.requests:,} requests",
                 "<= 20", per_request <= 20)
    yield Row(f"{SMALL} MiB: the same, with every other stream", f"{small.bundle_bytes / small.requests:.1f}")
    yield Row(f"{SMALL} MiB: peak of agent, pool, rings and packer", f"{small.total_peak / MIB:.1f} MiB")
    for name, value, growth in (
            ("CPU", f"{large.packer_seconds:.2f} s", large.packer_seconds / small.packer_seconds),
            ("peak memory", f"{large.packer_peak / MIB:.0f} MiB", large.packer_peak / small.packer_peak)):
        yield judged(f"{LARGE} MiB: {name}", f"{value} = {growth:.1f} x", f"<= {LARGE // SMALL}",
                     growth <= LARGE / SMALL)
