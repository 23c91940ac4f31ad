"""The server's memory and speed while 2,000 devices hold slow uploads open."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Iterator

from machine import KIB, MIB, ROOT, require, run, scratch
from table import Row, judged

SLOW_DEVICES = 2000
BUNDLES = 1000


def syncs_per_second(folder: Path, size: int) -> float:
    """One thread that writes a new file of `size` bytes and syncs it, over and over."""
    content, count = os.urandom(size), 500
    began = time.monotonic()
    for number in range(count):
        with open(folder / f"probe-{number}", "wb", buffering=0) as probe:
            probe.write(content)
            os.fsync(probe.fileno())
    return count / (time.monotonic() - began)


def measure() -> Iterator[Row]:
    # Not /tmp, which may be memory.
    with scratch(str(ROOT / "build")) as folder:
        found = json.loads(run(sys.executable, "-B", ROOT / "tests/rigs/fleet_load.py", folder, SLOW_DEVICES,
                               BUNDLES))
        syncs = syncs_per_second(folder, found["bundle_bytes"])
    require(found["slow_open"] >= SLOW_DEVICES, f"only {found['slow_open']} uploads were open at once")
    yield judged("slow uploads stored in the end", f"{found['slow_stored']:,}", f"{SLOW_DEVICES:,}",
                 found["slow_stored"] == SLOW_DEVICES)
    yield judged("the server's peak memory", f"{found['peak_bytes'] / MIB:.0f} MiB", "<= 256",
                 found["peak_bytes"] <= 256 * MIB)
    yield Row(f"the disk's own syncs of {found['bundle_bytes'] / KIB:.0f} KiB", f"{syncs:,.0f} a second")
    rate = found["bundles_per_second"]
    yield Row("bundles stored meanwhile", f"{rate:,.0f} a second = one for {syncs / rate:.1f} syncs")
    yield Row("from connecting to the receipt: median, p99",
              f"{found['median_seconds'] * 1000:.0f} ms, {found['p99_seconds'] * 1000:.0f} ms")
