"""Processes, folders and mounts that are gone when a benchmark ends, however it ends."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Callable, Iterator

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = ROOT / "build/bin"
BENCH_PROGRAMS = ROOT / "build/bench/bin"
TRACEFS = Path("/sys/kernel/tracing")
KIB, MIB = 1024, 1024 * 1024
TIMEOUT = 120


class BenchError(Exception):
    """A measurement could not be taken, or cannot be trusted."""


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise BenchError(problem)


def run(*command: object) -> str:
    done = subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True)
    require(done.returncode == 0, f"{' '.join(map(str, command))} failed: {done.stderr.strip()}")
    return done.stdout


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        require(time.monotonic() < deadline, f"gave up waiting for {what}")
        time.sleep(0.02)


@contextmanager
def background(*command: object, stop: int = signal.SIGTERM,
               **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """In a session of its own, so that Ctrl-C reaches only the benchmark, which ends things in order."""
    options.setdefault("stdin", subprocess.DEVNULL)
    with subprocess.Popen(list(map(str, command)), text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(stop)
            with suppress(subprocess.TimeoutExpired):
                process.wait(TIMEOUT)
            # Also takes the children of a process that failed without ending them.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def scratch(parent: str = "/tmp") -> Iterator[Path]:
    """Its path is short enough to hold a socket."""
    with tempfile.TemporaryDirectory(prefix="jankbox-bench-", dir=parent) as folder:
        yield Path(folder)


def isolate() -> None:
    """As root, starts this program again in a mount namespace of its own.

    There tracefs is mounted, and root's LTTng cannot meet the system's. No part of /proc may be covered,
    or the kernel refuses the replay sandbox a /proc of its own.
    """
    namespace = os.readlink("/proc/self/ns/mnt")
    if os.environ.get("JANKBOX_BENCH_OUTER_NAMESPACE", namespace) == namespace:
        if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode != 0:
            return
        os.environ["JANKBOX_BENCH_OUTER_NAMESPACE"] = namespace
        os.execvp("unshare", ["unshare", "--mount", "--propagation=private", *sys.orig_argv])
    for folder in ("/run", "/dev/shm"):
        run("mount", "-t", "tmpfs", "tmpfs", folder)
    # A kernel without tracefs only has those parts skipped.
    subprocess.run(["mount", "-t", "tracefs", "tracefs", TRACEFS], capture_output=True)


def is_isolated() -> bool:
    return "JANKBOX_BENCH_OUTER_NAMESPACE" in os.environ


def can_trace_kernel() -> bool:
    return is_isolated() and (TRACEFS / "instances").is_dir()


NEEDS_KERNEL = "needs root and tracefs"


def describe() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), "")
    system = os.uname()
    return f"{len(os.sched_getaffinity(0))} CPUs, {model or system.machine}, Linux {system.release}"
