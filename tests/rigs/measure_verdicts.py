"""Plays the scenarios in turn, every other run with noise, and prints how the verdicts did. Needs root.

    measure_verdicts.py [--runs N] [--log FILE] [SCENARIO]...

With --log, runs are added to those already in the file, and the table covers them all.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from agent_rig import Disk
from scenarios import SCENARIOS
from scenario_rig import DISK_MEBIBYTES, Outcome, play

LEAST_RIGHT, MOST_BYSTANDERS = 0.95, 0.01


def causes(verdict):
    return " > ".join(dict.fromkeys([verdict["cause"], verdict["root_cause"]]))


def print_table(runs):
    print("| Planted | Verdict | Culprit | Quiet | Noisy |\n|---|---|---|--:|--:|")
    counts = Counter((causes(outcome.truth), causes(outcome.glitch),
                      "right" if outcome.named() == outcome.truth["culprit"] else
                      "bystander" if outcome.names_a_bystander() else outcome.named(), noisy)
                     for noisy, outcome in runs)
    for row in sorted({key[:3] for key in counts}):
        print(f"| `{row[0]}` | `{row[1]}` | {row[2]} | {counts[(*row, False)]} | {counts[(*row, True)]} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=6 * len(SCENARIOS))
    parser.add_argument("--log", type=Path)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", default=list(SCENARIOS))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Disk(Path(scratch) / "rig", DISK_MEBIBYTES) as disk:
        with open(options.log or Path(scratch) / "log", "a+") as log:
            log.seek(0)
            runs = [(noisy, Outcome(**fields)) for noisy, fields in map(json.loads, log)]
            for number in range(len(runs), len(runs) + options.runs):
                lap, place = divmod(number, len(options.scenarios))
                name, noisy = options.scenarios[place], (lap + place) % 2 == 1
                outcome = play(name, disk, Path(scratch) / f"agent-{number}", noisy)
                runs.append((noisy, outcome))
                print(json.dumps([noisy, asdict(outcome)]), file=log, flush=True)
                mark = "right" if outcome.is_right() else "WRONG"
                print(mark, name, outcome.glitch["summary"], file=sys.stderr)
    print_table(runs)
    right = sum(outcome.is_right() for _, outcome in runs)
    bystanders = sum(outcome.names_a_bystander() for _, outcome in runs)
    print(f"\n{right} of {len(runs)} right; a bystander named in {bystanders}")
    return 0 if right >= LEAST_RIGHT * len(runs) and bystanders <= MOST_BYSTANDERS * len(runs) else 1


if __name__ == "__main__":
    sys.exit(main())
