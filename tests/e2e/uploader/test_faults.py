"""A short fault run, and the controls that show that it can fail."""

import random

import pytest

from fault_kinds import WEIGHTS, cut_device_power, cut_server_power, link_down
from fault_rig import FaultRig, Violation
from fault_run import run_faults

pytestmark = pytest.mark.usefixtures("root")


def test_every_staged_bundle_is_stored_once_or_counted():
    struck, totals = run_faults(seed=1, count=40)
    assert len(struck) == len(WEIGHTS)
    assert totals["of those, stored"] > 0 and totals["counted as evicted"] > 0
    assert totals["chunks sent again"] > 0


def test_without_syncs_a_device_loses_a_staged_bundle(tmp_path):
    with FaultRig(tmp_path, random.Random(1), synchronous_off="device") as rig:
        with link_down(rig):
            rig.stage()
            cut_device_power(rig, "all")
        with pytest.raises(Violation, match="vanished|the spool lost"):
            rig.audit()


def test_without_syncs_a_server_loses_an_acknowledged_bundle(tmp_path):
    with FaultRig(tmp_path, random.Random(1), synchronous_off="server") as rig:
        rig.stage()
        rig.settle()
        cut_server_power(rig, "all")
        with pytest.raises(Violation, match="acknowledged and not stored"):
            rig.audit()
