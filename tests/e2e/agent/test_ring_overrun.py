"""Requests that are in flight while the kernel's ring overruns."""

import signal
import time
from contextlib import contextmanager

from agent_rig import MS
from scenario_rig import verdict_of
from server_rig import wait_until

FLOOD = """
for cpu in os.sched_getaffinity(0):
    os.sched_setaffinity(0, {cpu})
    for _ in range(30_000): rename(b'flood')"""
SMALL_RING = "--kernel.buffer_size=1MiB"


@contextmanager
def overrun(agent):
    """Every event of the block is lost."""
    flooder = agent.app("flooder")
    agent.process.send_signal(signal.SIGSTOP)
    yield
    flooder.do(FLOOD)
    agent.process.send_signal(signal.SIGCONT)
    wait_until(lambda: agent.status()["kernel"]["lost_events"] > 0)


def writer_on(agent, disk):
    app = agent.app()
    app.do(f"save('{disk.mount}/overrun'); file = os.open('{disk.mount}/overrun', os.O_WRONLY | os.O_DSYNC)")
    return app


def start_write(app, disk):
    app.begin("os.write(file, b'x')")
    wait_until(disk.writes_in_flight)


def unseen_writes(bundle, disk):
    """The journal's next commit would get stuck and fire too, but its row has a size."""
    return bundle.rows("ds_pending", device=disk.number, operation="write", size=0)


def test_a_stuck_request_keeps_its_submitter_and_its_latency(start_agent, disk):
    agent = start_agent(SMALL_RING, disk=disk)
    app = writer_on(agent, disk)
    with disk.stalled():
        start_write(app, disk)
        in_flight = time.monotonic_ns()
        [before] = agent.report().rows("ds_pending", pid=app.pid)
        with overrun(agent):
            pass
        [after] = agent.report().rows("ds_pending", pid=app.pid)
        resuming = time.monotonic_ns()
    app.result()
    assert after["sector"] == before["sector"]
    done = agent.report().rows("ds", pid=app.pid, sector=before["sector"])[-1]
    assert float(done["latency_ms"]) * MS >= resuming - in_flight


def test_a_stall_across_an_overrun_is_one_glitch_that_names_the_disk(start_agent, disk):
    agent = start_agent(SMALL_RING, "--trigger.slow_io=500ms", "--capture.before=0", disk=disk)
    app = writer_on(agent, disk)
    with disk.stalled():
        start_write(app, disk)
        wait_until(lambda: agent.status()["captures"]["open"])
        with overrun(agent):
            pass
        resuming = time.monotonic_ns()
    app.result()
    bundle = agent.await_staged()[0]
    [glitch] = verdict_of(bundle)["glitches"]
    assert bundle.triggers[0]["end_mono_ns"] >= resuming
    assert (glitch["root_cause"], glitch["culprit"]["device"]) == ("disk_stalled", disk.number)


def test_a_stall_fires_though_its_issue_was_lost(start_agent, disk):
    agent = start_agent(SMALL_RING, "--trigger.slow_io=500ms", "--capture.before=0",
                        "--capture.max_length=1s", disk=disk)
    app = writer_on(agent, disk)
    with disk.stalled():
        with overrun(agent):
            start_write(app, disk)
        bundle = agent.await_staged()[-1]
    app.result()
    assert [(slow["kind"], slow["device"], slow["ongoing"]) for slow in bundle.triggers] == [
        ("slow_io", disk.number, True)]
    assert unseen_writes(bundle, disk)


def test_a_stall_that_began_before_the_agent_fires(start_agent, disk):
    agent = start_agent("--trigger.slow_io=500ms", "--capture.before=0", "--capture.max_length=1s", disk=disk)
    app = writer_on(agent, disk)
    agent.stop()
    with disk.stalled():
        start_write(app, disk)
        bundle = agent.start().await_staged()[-1]
    app.result()
    assert bundle.kinds == ["slow_io"] and unseen_writes(bundle, disk)


def test_a_request_whose_completion_was_lost_is_not_stuck(start_agent, disk):
    agent = start_agent(SMALL_RING, disk=disk)
    app = writer_on(agent, disk)
    disk.order("stall")
    try:
        start_write(app, disk)
        assert agent.report().rows("ds_pending", pid=app.pid)
        with overrun(agent):
            disk.order("resume")
            app.result()
            # The disk is as busy as before, but with another request.
            disk.order("stall")
            replaced = time.monotonic_ns()
            start_write(app, disk)
        bundle = agent.report()
    finally:
        disk.order("resume")
    app.result()
    for row in bundle.rows("ds_pending"):
        assert int(row["mono_ns"]) - float(row["latency_ms"]) * MS > replaced
    assert agent.status()["lost"]["request_completion_unseen"] >= 1
