"""Verdicts, groups, exports, tables and imports are as they were pinned.

After a change that is meant, run `tests/e2e/released/make_fixtures.py pins`, and review what changed.
"""

import json

import pytest

from pins import CASES, OUTPUTS

KINDS = {"jank", "freeze", "slow_io", "system_stall", "report"}
CAUSES = {"disk_stalled", "disk_busy", "own_io", "page_faults", "cpu_contention", "own_cpu", "lock_wait",
          "deadlock", "sleep", "stopped", "memory_pressure", "cpu_throttled", "unknown"}


@pytest.mark.parametrize("case", CASES)
def test_the_output_is_as_pinned(case, tmp_path):
    today = CASES[case](tmp_path)
    assert set(today) == {path.name for path in (OUTPUTS / case).iterdir()}
    # Text comes before digests, since its difference says more.
    for name in sorted(today, key=lambda name: name == "digests.txt"):
        assert today[name] == (OUTPUTS / case / name).read_bytes().decode(), f"{case}/{name}"


def test_no_pin_has_lost_its_input():
    assert {str(path.parent.relative_to(OUTPUTS)) for path in OUTPUTS.rglob("*.txt")} == set(CASES)


def test_the_pins_cover_each_kind_and_cause_and_a_group_of_several_devices():
    glitches = [glitch for path in OUTPUTS.glob("bundles/*/show.json")
                for glitch in json.loads(path.read_text())["glitches"]]
    assert {glitch["kind"] for glitch in glitches} >= KINDS
    assert {glitch[key] for glitch in glitches for key in ("cause", "root_cause")} >= CAUSES
    groups = json.loads((OUTPUTS / "groups/analyze.json").read_text())["groups"]
    assert max(group["devices"] for group in groups) > 1
