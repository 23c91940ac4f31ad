"""How much sooner a device that qemu-user slows gets its answers in a dual run."""

import json
import statistics
import sys
from typing import Iterator

from machine import ROOT, require, run, scratch
from table import Row, judged

DELAY_SECONDS = 0.05  # In each direction.
STEPS = 5
ROWS = 400
ROUNDS = 3


def measure() -> Iterator[Row]:
    with scratch() as folder:
        found = json.loads(run(sys.executable, "-B", ROOT / "tests/rigs/dual_race.py", folder, DELAY_SECONDS,
                               STEPS, ROWS, ROUNDS))
    outputs = {race["output"] for races in found.values() for race in races}
    require(len(outputs) == 1, "the runs' outputs differ")
    native, alone, fast, slow = (statistics.median(race["answered"] for race in found[name])
                                 for name in ("native", "alone", "fast", "slow"))
    exited = statistics.median(race["exited"] for race in found["fast"])
    yield Row("alone, on arm64 under qemu-user",
              f"{alone:.2f} s, {alone / native:.0f} times the native build")
    yield judged(f"dual, {1000 * DELAY_SECONDS:.0f} ms each way",
                 f"{fast:.2f} s, {alone / fast:.1f} times sooner; exits at {exited:.2f} s",
                 "at least 5 times", alone / fast >= 5)
    yield judged("dual, with a slow server", f"{slow:.2f} s, {100 * (slow / alone - 1):+.1f}%",
                 "at most 10% later", slow <= 1.1 * alone)
