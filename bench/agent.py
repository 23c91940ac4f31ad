"""A real agent that sees only the benchmark's processes and disk, and the bundles that it stages."""

import csv
import json
import os
import tarfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any, Iterator, Optional

from machine import KIB, PROGRAMS, TRACEFS, BenchError, background, require, run, scratch, wait_until


class Bundle:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.folder = path.with_suffix("")
        with tarfile.open(path) as tar:
            tar.extractall(self.folder)
        self.manifest = json.loads((self.folder / "manifest.json").read_text())

    def files(self, stream: str) -> list[Path]:
        return sorted((self.folder / stream).iterdir())

    def columns(self, stream: str, *names: str) -> Iterator[list[str]]:
        for file in self.files(stream):
            with background("zstd", "-dc", file, stdout=PIPE) as zstd:
                rows = csv.reader(zstd.stdout or ())
                places = list(map(next(rows).index, names))
                yield from ([row[place] for place in places] for row in rows)


@dataclass
class Agent:
    folder: Path
    process: "Popen[str]"
    ready_at: float = 0

    @property
    def socket(self) -> Path:
        return self.folder / "agent.sock"

    @property
    def instance(self) -> Path:
        return TRACEFS / "instances" / self.folder.name

    def kernel_ring_bytes(self) -> int:
        return int((self.instance / "buffer_total_size_kb").read_text()) * KIB

    def command(self, *arguments: object) -> str:
        return run(PROGRAMS / "jankbox", f"--agent.socket={self.socket}", *arguments)

    def status(self) -> Any:
        return json.loads(self.command("status", "--json"))

    def is_ready(self) -> bool:
        require(self.process.poll() is None, "the agent ended: " + (self.folder / "log").read_text())
        try:
            return bool(self.status()["recording"])
        except BenchError:
            return False

    def has_wrapped(self) -> bool:
        """Whether the pool has overwritten the agent's first second, and so is full."""
        age = time.monotonic() - self.ready_at
        return bool(self.status()["pool"]["history_seconds"] < age - 1)

    def report(self) -> str:
        """Captures all that the pool holds, and gives the bundle's id once it is staged."""
        return self.command("report", "--wait").strip()

    def bundle(self, bundle_id: str) -> Bundle:
        self.command("spool", "export", self.folder / "export")
        return Bundle(self.folder / "export" / f"{bundle_id}.tar")


@contextmanager
def start_agent(*flags: str, device: Optional[str] = None) -> Iterator[Agent]:
    """With no device it leaves the kernel alone. It watches for glitches as usual, but captures none."""
    with scratch() as folder, open(folder / "log", "w") as log:
        settings = [f"--agent.socket={folder}/agent.sock", f"--agent.state_dir={folder}/state",
                    f"--agent.instance={folder.name}", f"--scope.process_tree={os.getpid()}",
                    f"--scope.devices={device}" if device else "--kernel.enabled=false", "--config=/dev/null",
                    "--privacy.consent=given", "--capture.after=0", "--capture.max_per_day=0", *flags]
        with background(PROGRAMS / "jankboxd", *settings, stderr=log) as process:
            agent = Agent(folder, process)
            wait_until(agent.is_ready, "the agent")
            agent.ready_at = time.monotonic()
            require(not device or agent.status()["kernel"]["recording"], (folder / "log").read_text())
            yield agent
