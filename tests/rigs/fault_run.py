"""Strikes a real agent and server with seeded faults, and checks what became of every bundle. Needs root.

    fault_run.py [--faults N] [--seed N] [--jobs N]

The seed fixes the order of the faults. The machine's timing still decides what each one interrupts.
"""

import argparse
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from fault_kinds import WEIGHTS
from fault_rig import FaultRig

# Then a new device and server take over, so that their disks can stay small.
FAULTS_PER_RIG = 100


def plan(chance, count):
    """Every kind once, if there is room, and the rest by weight."""
    faults = list(WEIGHTS) + chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count)
    return chance.sample(faults[:count], count)


def run_faults(seed, count):
    """Returns how often each fault struck, and the rig's totals. Raises Violation."""
    chance = random.Random(seed)
    faults = plan(chance, count)
    with tempfile.TemporaryDirectory() as folder, FaultRig(Path(folder), chance) as rig:
        for number, fault in enumerate(faults):
            try:
                fault(rig)
            except AssertionError as error:
                error.add_note(f"seed {seed}, fault {number}: {fault.__name__}")
                raise
        return Counter(fault.__name__ for fault in faults), rig.audit()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1, help="of the first rig; the others count up from it")
    parser.add_argument("--jobs", type=int, default=4, help="rigs that run at once")
    options = parser.parse_args()
    counts = [min(FAULTS_PER_RIG, left) for left in range(options.faults, 0, -FAULTS_PER_RIG)]
    struck, totals, failures = Counter(), Counter(), 0
    with ProcessPoolExecutor(options.jobs) as pool:
        runs = {pool.submit(run_faults, seed, count): seed for seed, count in enumerate(counts, options.seed)}
        for run in as_completed(runs):
            seed = runs[run]
            try:
                faults, outcome = run.result()
            except AssertionError as error:
                failures += 1
                notes = getattr(error, "__notes__", ())
                print(f"seed {seed} FAILED:", error, *notes, sep="\n", file=sys.stderr)
                continue
            struck.update(faults)
            totals.update(outcome)
            print(f"seed {seed} passed", file=sys.stderr)
    for name, count in [*sorted(struck.items()), ("faults survived", struck.total()), *totals.items()]:
        print(f"{count:6}  {name}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
