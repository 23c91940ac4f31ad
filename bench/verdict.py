"""The time from a compressed bundle to its verdict, at one and ten million events."""

import json
import statistics
import time
from typing import Iterator

from machine import BENCH_PROGRAMS, PROGRAMS, require, run, scratch
from table import Row, judged

MILLION = 1_000_000


def seconds_to_show(events: int) -> float:
    with scratch() as folder:
        bundle = folder / "bundle.tar"
        run(BENCH_PROGRAMS / "bench-verdict-bundle", events, bundle)
        times = []
        for _ in range(3):
            began = time.monotonic()
            shown = run(PROGRAMS / "jankbox", "show", "--json", bundle)
            times.append(time.monotonic() - began)
    [glitch] = json.loads(shown)["glitches"]
    require((glitch["cause"], glitch["root_cause"]) == ("lock_wait", "own_io"), glitch["summary"])
    return statistics.median(times)


def measure() -> Iterator[Row]:
    one, ten = seconds_to_show(MILLION), seconds_to_show(10 * MILLION)
    yield judged("verdict of 1 million events", f"{one:.2f} s", "under 1 s", one < 1)
    yield judged("verdict of 10 million events", f"{ten:.2f} s, {ten / one:.1f} times as long",
                 "at most 13 times", ten <= 13 * one)
