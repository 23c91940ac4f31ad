"""Real glitches, whose truth is known because it was planted."""

import signal
import time

import pytest

from agent_rig import Disk
from scenarios import LENGTH, SCENARIOS
from scenario_rig import DISK_MEBIBYTES, NoMemoryCgroup, perform, play, prepare, scratch_on, verdict_of

pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def big_disk(root, tmp_path_factory):
    with Disk(tmp_path_factory.mktemp("disk") / "rig", DISK_MEBIBYTES) as made:
        yield made


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_verdict_is_the_planted_truth(name, big_disk, tmp_path):
    try:
        outcome = play(name, big_disk, tmp_path / "agent")
    except NoMemoryCgroup as error:
        pytest.xfail(f"this machine allows no memory cgroup: {error}")
    glitch, truth = outcome.glitch, outcome.truth
    assert outcome.is_right(), outcome
    assert sum(glitch["breakdown_ms"].values()) == pytest.approx(glitch["duration_ms"])
    assert glitch["site"] == truth.get("site", "planted")
    assert glitch["evidence"]
    if "name" in truth:
        assert glitch["culprit"]["name"] == truth["name"]
    chain = [link["tid"] for link in glitch["chain"]]
    assert chain[:len(truth.get("chain", []))] == truth.get("chain", [])
    assert len(chain) >= truth.get("depth", 0)


def test_slow_io_and_a_report_get_the_stalls_of_their_window(big_disk, start_agent):
    agent = start_agent("--trigger.slow_io=300ms", disk=big_disk)
    with scratch_on(big_disk) as folder:
        app, truth = prepare(agent, "mutex_holder_on_stalled_disk", folder)
        perform(app, truth, big_disk)
        app.result()
        slow_io = verdict_of(agent.await_staged()[0])["glitches"][0]
        report = verdict_of(agent.report())["glitches"][-1]
    assert (slow_io["kind"], slow_io["cause"], report["kind"], report["cause"]) == (
        "slow_io", "disk_stalled", "report", "lock_wait")
    for glitch in (slow_io, report):
        assert (glitch["root_cause"], glitch["culprit"]["device"]) == ("disk_stalled", big_disk.number)
    assert (report["stalls"][0]["kind"], report["stalls"][0]["pid"]) == ("late_frame", app.pid)


def test_a_system_stall_names_who_stopped_the_recorder(big_disk, start_agent):
    agent = start_agent("--trigger.system_stall=400ms", disk=big_disk)
    app = agent.app()
    app.do(f"os.kill({agent.process.pid}, {signal.SIGSTOP})")
    time.sleep(2 * LENGTH)
    agent.process.send_signal(signal.SIGCONT)
    agent.await_staged()
    glitches = [glitch for bundle in agent.staged() for glitch in verdict_of(bundle)["glitches"]]
    stall = max(glitches, key=lambda glitch: glitch["duration_ms"])
    assert (stall["kind"], stall["cause"], stall["culprit"]["pid"]) == ("system_stall", "stopped", app.pid)


def test_with_no_kernel_events_the_cause_is_unknown(start_agent):
    agent = start_agent("--trigger.jank=100ms")
    agent.app().do("jank()")
    [glitch] = verdict_of(agent.await_staged()[0])["glitches"]
    assert (glitch["cause"], glitch["root_cause"], glitch["culprit"]["kind"]) == ("unknown",) * 3
    assert "scheduler events were not recorded" in glitch["summary"] and glitch["missing"]
