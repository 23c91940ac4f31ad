"""Searches the Spin model of the pool, tests/buffer/pool.pml: whole, and with each needed step left out."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

MODEL_FILES = list(Path(__file__).resolve().parents[1].glob("buffer/*.pml"))


def scenario(*writers, **settings):
    """Each writer is a proctype of pool_writer.pml with its path, CPU and number of records."""
    return {"WRITERS": "; ".join(f"run {writer}" for writer in writers), **settings}


# A search of everything at once does not fit in memory, so each scenario preempts one or two parties at
# every step and lets the others run in whole operations.
SCENARIOS = {
    "rseq-one-cpu": scenario("Writer(RSEQ, 0, 1)", "Writer(RSEQ, 0, 1)", SLOTS=2, OPEN=1, DRAWS=3,
                             SWIFT_OWNER=1),
    "rseq-migration": scenario("Writer(RSEQ, 0, 1)", "SwiftWriter(RSEQ, 0, 3)", MIGRATION=1, SWIFT_OWNER=1),
    "rseq-lane-moves": scenario("Writer(RSEQ, 0, 1)", "SwiftWriter(RSEQ, 0, 1)", "SwiftWriter(RSEQ, 1, 1)",
                                SLOTS=2, RESIZE="SHRINK", RING=3, SWIFT_OWNER=1),
    "atomic-death": scenario("Writer(ATOMIC, 0, 1)", "Writer(ATOMIC, 0, 1)", SLOTS=2, OPEN=1, DRAWS=3,
                             DEATH=1, SWIFT_OWNER=1),
    "slow-lane": scenario("SwiftWriter(RSEQ, 0, 2)", "SwiftWriter(ATOMIC, 1, 3)", SLOTS=2, OPEN=1),
    "closing": scenario("SwiftWriter(RSEQ, 0, 3)", "SwiftWriter(ATOMIC, 1, 2)", SLOTS=2, SWIFT_OWNER=1),
    "reader": scenario("Writer(ATOMIC, 0, 3)", SPARE=1, DRAWS=6),
    "rounds": scenario("SwiftWriter(RSEQ, 0, 4)", SPARE=1, ROUNDS=2, DRAWS=9),
    "late-rseq-writer": scenario("Writer(RSEQ, 0, 1)", "SwiftWriter(RSEQ, 1, 4)", RING=3, ROUNDS=2, DRAWS=6,
                                 SWIFT_OWNER=1),
    "late-atomic-writer": scenario("Writer(ATOMIC, 0, 1)", "SwiftWriter(ATOMIC, 1, 4)", RING=3, ROUNDS=2,
                                   DRAWS=6, SWIFT_OWNER=1),
    "rseq-resize": scenario("Writer(RSEQ, 0, 3)", RING=3, RESIZE="SHRINK; GROW", DRAWS=5),
    "atomic-resize": scenario("Writer(ATOMIC, 0, 3)", RING=3, RESIZE="SHRINK; GROW", DRAWS=6),
}

# Each mutant, and a scenario that the whole model passes and it does not.
MUTANTS = {
    "NO_ABORT": "rseq-one-cpu",
    "NO_STATE_GUARD": "rseq-one-cpu",
    "NO_LANE_GUARD": "rseq-lane-moves",
    "NO_INSTALL_GUARD": "rseq-migration",
    "NO_LANE_TEST": "late-rseq-writer",
    "NO_BUSY_CAS": "atomic-death",
    "NO_RECLAIM": "atomic-death",
    "NO_DEATH_TEST": "atomic-death",
    "NO_COPY_BEFORE_COMMIT": "reader",
    "NO_SKIPPING": "late-atomic-writer",
    "NO_CLOSING": "closing",
    "NO_MARGIN": "slow-lane",
    "NO_LOST": "reader",
    "NO_LOST_FIRST": "reader",
    "NO_LOST_AFTER_HEADERS": "slow-lane",
    "NO_RECHECK": "slow-lane",
    "NO_LOSS_IN_COPY": "slow-lane",
    "NO_GAP_TEST": "rounds",
    "NO_HEAD_BEFORE_SPARES": "rounds",
    "NO_UNSETTLED": "late-atomic-writer",
    "NO_NUMBER_FOR_SPLICE": "atomic-resize",
    "NO_CURSOR_RESCUE": "atomic-resize",
    "NO_WAIT_TO_RETIRE": "rseq-resize",
}


def search(folder, settings):
    """What the verifier prints. It exits with 0 whatever it finds."""
    def output(*command):
        result = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=900)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    # The verifier's source names these files. As copies they have no path, so ccache knows it in any clone.
    for path in MODEL_FILES:
        shutil.copy(path, folder)
    # Spin hands -D flags to a shell, which would split the list of writers.
    definitions = "".join(f"#define {name} {value}\n" for name, value in settings.items())
    (folder / "scenario.pml").write_text(f'{definitions}#include "pool.pml"\n')
    output("spin", "-a", "scenario.pml")
    # These searches are too short to win back the time that optimizing takes.
    output("ccache", "gcc", "-O0", "-w", "-DSAFETY", "-DNOFAIR", "-DMEMLIM=1024", "-c", "pan.c")
    output("gcc", "-o", "pan", "pan.o")
    return output("./pan", "-n", "-m10000", "-w22")


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_model_holds(name, tmp_path):
    report = search(tmp_path, SCENARIOS[name])
    assert ", errors: 0\n" in report, report
    assert not re.search("Search not completed|depth too small|out of memory|MEMLIM", report), report
    states = int(float(re.search(r"(\S+) states, stored", report)[1]))
    print(f"{name}: {states} states")
    assert states > 500, report


@pytest.mark.parametrize("mutant", MUTANTS)
def test_the_model_fails_without_a_step(mutant, tmp_path):
    report = search(tmp_path, {**SCENARIOS[MUTANTS[mutant]], mutant: 1})
    violation = re.search("pan:1: assertion violated (.*)", report)
    assert violation and "invalid array index" not in report, report
    print(f"{mutant}: {violation[1]}")
