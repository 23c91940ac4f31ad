"""Each trigger, and the limits on captures, with a real agent."""

import signal
import time

import pytest

from agent_rig import MS, SECOND
from saved_limits import saved_limits
from server_rig import only_error_line, wait_until


def suppressed(agent):
    return agent.status()["captures"]["suppressed"]


def await_capture(agent):
    wait_until(lambda: agent.status()["captures"]["open"])


@pytest.mark.parametrize("path, clock", [("auto", "auto"), ("atomic", "auto"), ("atomic", "monotonic")])
def test_a_late_frame_is_a_jank(start_agent, disk, path, clock):
    agent = start_agent("--trigger.jank=200ms", "--capture.before=1s", f"--pool.write_path={path}",
                        f"--pool.clock={clock}", disk=disk)
    app = agent.app("player")
    began, ended = app.do("""
began = time.monotonic_ns()
frame = sdk.frame_begin(began, 16 * MS)
sdk.begin(sdk.name(b'decode')); sdk.counter(sdk.name(b'level'), -2 ** 63); time.sleep(0.3); sdk.end()
in_thread(lambda: sdk.frame_end(frame))
began, time.monotonic_ns()""")

    bundle, = agent.await_staged()
    jank, = bundle.triggers
    assert (jank["kind"], jank["app"], jank["app_version"]) == ("jank", "player", "1.2")
    assert (jank["pid"], jank["tid"], jank["start_mono_ns"]) == (app.pid, app.pid, began)
    assert began + 300 * MS <= jank["end_mono_ns"] <= ended
    assert bundle.window["begin_mono_ns"] == began - SECOND
    assert bundle.window["end_mono_ns"] == jank["end_mono_ns"] + 100 * MS
    assert bundle.window["complete_since_mono_ns"] <= began
    assert [(row["event"], row["name"], row["value"]) for row in bundle.rows("app")] == [
        ("frame_begin", "", ""), ("slice_begin", "decode", ""), ("counter", "level", str(-2 ** 63)),
        ("slice_end", "", ""), ("frame_end", "", "")]
    assert bundle.rows("sched", prev_tid=app.pid, prev_state="sleeping")
    assert bundle.rows("process", pid=app.pid)
    assert sum(int(row["frames"]) for row in bundle.rows("summary")) == 1


def test_frames_that_are_on_time_or_cancelled_and_threads_that_end_are_no_glitch(start_agent):
    agent = start_agent("--trigger.jank=100ms", "--trigger.freeze=1h")
    agent.app().do("""
sdk.frame_end(sdk.frame_begin(0, 60_000 * MS))
late = sdk.frame_begin(time.monotonic_ns() - 500 * MS, 16 * MS)
sdk.frame_cancel(late); sdk.frame_end(late); sdk.frame_end(0); sdk.frame_end(12345)
in_thread(lambda: sdk.heartbeat(1000 * MS))
sdk.heartbeat(1000 * MS); sdk.heartbeat(0)
time.sleep(1.3)""")
    assert agent.report().kinds == ["report"]
    assert agent.status()["captures"]["total"] == 1


def test_a_frame_that_never_ends_is_captured_while_the_app_is_frozen(start_agent, disk):
    agent = start_agent("--trigger.freeze=200ms", "--capture.before=0", "--capture.max_length=2s", disk=disk)
    app = agent.app()
    worker = app.do("""
worker = threading.Thread(target=threading.Event().wait); worker.start()
sdk.frame_begin(0, 16 * MS)
worker.native_id""")

    bundle, = agent.await_staged()
    freeze, = bundle.triggers
    assert (freeze["kind"], freeze["tid"], freeze["ongoing"]) == ("freeze", app.pid, True)
    assert bundle.window["end_mono_ns"] - bundle.window["begin_mono_ns"] == 2 * SECOND
    sample = bundle.rows("thread_sample", pid=app.pid, tid=worker)[0]
    assert sample["status"] == "sleeping" and "futex" in sample["kernel_stack"]


def test_a_missed_heartbeat_is_seen_from_outside_and_covered_to_its_end(start_agent, disk):
    agent = start_agent("--trigger.freeze=1h", "--trigger.jank=100ms", disk=disk)
    app = agent.app()
    app.do("sdk.heartbeat(1000 * MS)")
    app.process.send_signal(signal.SIGSTOP)
    await_capture(agent)
    resumed = time.monotonic_ns()
    app.process.send_signal(signal.SIGCONT)
    app.do("sdk.heartbeat(0)")

    bundle, = agent.await_staged()
    freeze, = bundle.triggers
    assert (freeze["kind"], freeze["ongoing"], freeze["budget_ns"]) == ("freeze", False, SECOND)
    assert freeze["mono_ns"] < resumed < freeze["end_mono_ns"] < bundle.window["end_mono_ns"]
    assert bundle.rows("thread_sample", tid=app.pid)


def test_slow_io_fires_while_the_request_is_in_flight(start_agent, disk):
    agent = start_agent("--trigger.slow_io=300ms", "--capture.before=0", "--capture.max_length=1s", disk=disk)
    app = agent.app()
    with disk.stalled():
        app.begin(f"save('{disk.mount}/in-flight')")
        bundle = agent.await_staged()[0]
    app.result()

    slow, = bundle.triggers
    assert (slow["kind"], slow["device"], slow["device_name"]) == ("slow_io", disk.number, disk.name)
    assert slow["ongoing"]
    assert max(float(row["latency_ms"]) for row in bundle.rows("ds_pending", device=disk.number)) >= 300


def test_a_stall_is_in_ds_at_its_length_and_its_triggers_share_a_bundle(start_agent, disk):
    agent = start_agent("--trigger.slow_io=300ms", "--trigger.jank=300ms", "--capture.after=2s", disk=disk)
    app = agent.app()
    app.do(f"save('{disk.mount}/stalled'); file = os.open('{disk.mount}/stalled', os.O_WRONLY | os.O_DSYNC)")
    with disk.stalled():
        began = time.monotonic_ns()
        app.begin("frame = sdk.frame_begin(0, 16 * MS); os.write(file, b'x'); sdk.frame_end(frame)")
        wait_until(disk.writes_in_flight)
        in_flight = time.monotonic_ns()
        time.sleep(0.5)
        resuming = time.monotonic_ns()
    app.result()
    ended = time.monotonic_ns()

    bundle, = agent.await_staged()
    assert sorted(bundle.kinds) == ["jank", "slow_io"]
    request = max(bundle.rows("ds", pid=app.pid), key=lambda row: float(row["latency_ms"]))
    assert (request["operation"], request["device"], request["size"]) == ("write", disk.number, "4096")
    # The kernel's figure lies between what was seen from outside, however busy the machine is.
    assert resuming - in_flight <= float(request["latency_ms"]) * MS <= ended - began


def test_a_stall_of_the_system_is_captured(start_agent, disk):
    agent = start_agent("--trigger.system_stall=1s", disk=disk)
    # To the agent this is what a paused machine looks like, and it harms nobody else.
    agent.process.send_signal(signal.SIGSTOP)
    time.sleep(2)
    resumed = time.monotonic_ns()
    agent.process.send_signal(signal.SIGCONT)
    stall = agent.await_staged()[0].triggers[0]
    assert stall["kind"] == "system_stall"
    assert stall["start_mono_ns"] < resumed - SECOND and resumed <= stall["end_mono_ns"]


def test_a_report_takes_all_that_the_pool_holds(start_agent, disk):
    agent = start_agent("--capture.before=0", "--capture.max_length=100ms", disk=disk)
    agent.app().do("sdk.instant(sdk.name(b'long ago')); time.sleep(0.5)")
    note = 'it "hung",\nfür ewig'
    before = time.monotonic_ns()
    bundle = agent.report(note, "--ago", "200ms")
    report, = bundle.triggers
    assert report["note"] == note
    assert before - 200 * MS <= report["mono_ns"] <= bundle.window["end_mono_ns"] - 200 * MS
    assert bundle.rows("app", name="long ago")


def test_an_app_can_report(start_agent):
    agent = start_agent()
    app = agent.app("player")
    assert app.do("sdk.report(b'from a menu')") == 0
    report, = agent.await_staged()[0].triggers
    assert (report["kind"], report["note"], report["app"], report["pid"]) == (
        "report", "from a menu", "player", app.pid)


def test_time_before_the_agent_started_is_a_gap_of_its_own_kind(start_agent):
    agent = start_agent("--trigger.jank=100ms", "--capture.before=2m", "--capture.max_length=1h")
    agent.app().do("jank()")
    window = agent.await_staged()[0].window
    assert window["gaps"] == [{"begin_mono_ns": window["begin_mono_ns"], "reason": "not_recording",
                               "end_mono_ns": window["complete_since_mono_ns"]}]


@pytest.mark.parametrize("limit, reason", [("--capture.cooldown=1h", "cooldown"),
                                           ("--capture.max_per_day=1", "daily_cap")])
def test_limits_hold_across_restarts_and_count_what_they_suppress(start_agent, limit, reason):
    agent = start_agent("--trigger.jank=100ms", limit)
    agent.app().do("jank()")
    agent.await_staged()
    wait_until(lambda: saved_limits(agent).minutes_with_captures)
    agent.restart(signal.SIGKILL)
    agent.app().do("jank()")
    wait_until(lambda: suppressed(agent) == {reason: 1})
    agent.restart()
    assert suppressed(agent) == {reason: 1}
    assert agent.report().kinds == ["report"]
    assert len(agent.staged()) == 2


def test_reports_have_a_cap_of_their_own(start_agent):
    agent = start_agent("--capture.max_reports_per_day=1")
    agent.report()
    assert "capture.max_reports_per_day" in only_error_line(agent.jankbox("report"))
    assert suppressed(agent) == {"report_cap": 1}


def test_the_window_is_safe_though_writers_then_lap_the_pool(start_agent):
    agent = start_agent("--trigger.jank=100ms", "--pool.size=256KiB", "--capture.after=1h",
                        "--capture.max_length=1h")
    app = agent.app()
    app.do("clue, noise = sdk.name(b'clue'), sdk.name(b'noise'); sdk.instant(clue); jank()")
    await_capture(agent)
    app.do("for i in range(200_000): sdk.counter(noise, i)")
    agent.restart()

    bundle, = agent.staged()
    assert bundle.rows("app", name="clue")
    assert bundle.lost["window_cut_short"] == 1
    whole = [int(row["value"]) for row in bundle.rows("app", name="noise")
             if int(row["mono_ns"]) >= bundle.window["complete_since_mono_ns"]]
    assert all(later == earlier + 1 for earlier, later in zip(whole, whole[1:]))


def test_a_window_that_dies_with_the_agent_is_counted(start_agent):
    agent = start_agent("--capture.after=1h")
    agent.output("report")
    wait_until(lambda: saved_limits(agent).unstaged == 1)
    agent.restart(signal.SIGKILL)
    assert agent.status()["lost"] == {"windows_not_staged": 1}
    agent.restart()
    assert agent.status()["lost"] == {}


def test_a_window_keeps_its_room_when_the_pool_shrinks_under_it(start_agent):
    agent = start_agent("--trigger.jank=100ms", "--pool.size=256KiB", "--capture.after=1s")
    app = agent.app()
    app.do("sdk.pool_grow(4 << 20, 60_000 * MS)")
    wait_until(lambda: agent.status()["pool"]["size_bytes"] == 4 << 20)
    app.do("for i in range(50_000): sdk.counter(0, i)\njank(); sdk.pool_release()")
    bundle, = agent.await_staged()
    assert "window_cut_short" not in bundle.lost
    assert len(bundle.rows("app", event="counter")) == 50_000
