"""Replay events and logs, from a recorded program through a real agent into bundles."""

import secrets
import shutil
import signal
import time

import pytest

from replay_rig import build
from scenario_rig import verdict_of
from server_rig import only_error_line, run, wait_until
from viewer_rig import Recorded, build_viewer

JANK = "--trigger.jank=100ms"
SMALL_LOG = ["--replay.max_log=256KiB"]


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    return build_viewer(tmp_path_factory.mktemp("viewer") / "viewer")


def test_the_verdict_and_every_view_name_the_call(start_agent, disk, viewer, tmp_path):
    agent = start_agent(JANK, disk=disk)
    (disk.mount / "settings").write_text("old")
    with Recorded(agent, viewer) as app:
        app.do("load /no/such/file")
        with disk.stalled():
            app.begin(f"store {disk.mount}/settings")
            wait_until(disk.writes_in_flight)
            time.sleep(0.3)
        app.await_answer()
        (bundle,) = agent.await_staged()

    (fsync,) = bundle.rows("replay", operation="fsync")
    assert int(fsync["duration_ns"]) >= 300_000_000 and fsync["tid"] == str(bundle.triggers[0]["tid"])
    assert bundle.rows("replay", operation="open", result=-1, errno=2)
    (glitch,) = verdict_of(bundle)["glitches"]
    (call,) = (item for item in glitch["evidence"] if item["kind"] == "call")
    assert call["text"].startswith("The frame was in fsync for ")
    assert call["text"] in run("jankbox", "show", bundle.path).stdout
    slowest = run("jankbox", "query", "SELECT operation FROM replay ORDER BY duration_ns DESC", bundle.path)
    assert "fsync" in slowest.stdout
    for form, mark in (("html", b"a call to libc"), ("perfetto", b"libc calls")):
        assert run("jankbox", "export", bundle.path, "--format", form, "-o", tmp_path / form).returncode == 0
        assert mark in (tmp_path / form).read_bytes()


def test_payloads_leave_only_for_a_listed_executable(start_agent, viewer, tmp_path):
    canary = secrets.token_hex(12)
    (tmp_path / "document").write_text(canary)
    (tmp_path / "link").symlink_to(viewer)
    agent = start_agent(JANK, f"--replay.ship_payloads={tmp_path}/link")
    # The same bytes, name and word to the SDK, and its recorder's own settings list it.
    namesake = shutil.copy(viewer, tmp_path / "viewer")
    for count, program in enumerate((viewer, namesake), 1):
        with Recorded(agent, program, flags=[f"--replay.ship_payloads={program}"]) as app:
            app.do(f"load {tmp_path}/document")
            app.jank()
            bundles = agent.await_staged(count)
    listed, unlisted = bundles

    assert listed.holds(canary) and verdict_of(listed)["replay"]["log_bytes"] > 0
    assert "--raw" in only_error_line(agent.jankbox("push", "--upload.url=https://127.0.0.1:1", listed.path))
    assert not unlisted.holds(canary) and not unlisted.holds("document")
    assert unlisted.rows("replay", operation="read", result=len(canary))
    assert "a trace only" in run("jankbox", "show", unlisted.path).stdout
    assert "replay.ship_payloads" in only_error_line(run("jankbox", "replay", "run", unlisted.path))


def test_a_program_without_the_sdk_replays_from_a_report(start_agent):
    program = shutil.which("cat")
    agent = start_agent(f"--replay.ship_payloads={program}")
    with Recorded(agent, program) as app:
        app.do("first", "second")
        bundle = agent.report()
    assert bundle.rows("replay", operation="read", result=len("second\n"))
    replayed = run("jankbox", "replay", "run", bundle.path)
    assert (replayed.returncode, replayed.stdout) == (0, "first\nsecond\n"), replayed.stderr


@pytest.mark.parametrize("deed, status", [("segfault", -signal.SIGSEGV), ("status", 1)])
def test_a_report_after_the_end_repeats_that_end(start_agent, deed, status):
    program = build("misdeeds.c")
    agent = start_agent(f"--replay.ship_payloads={program}", "--capture.before=30s")
    with Recorded(agent, program, deed) as app:
        wait_until(lambda: agent.status()["apps"])
        app.do("a line")
    replayed = run("jankbox", "replay", "run", agent.report().path)
    assert (replayed.returncode, replayed.stdout, replayed.stderr) == (status, "read a line\n", "")


def test_a_listed_program_does_not_vouch_for_one_that_it_execs(start_agent, tmp_path):
    canary = secrets.token_hex(12)
    agent = start_agent(f"--replay.ship_payloads={shutil.which('sh')}", "--capture.before=30s")
    # The second program never reaches the agent, which is left with the first one's word.
    with Recorded(agent, "sh", "-c", f"read go; JANKBOX_SOCKET={tmp_path}/none exec cat") as app:
        wait_until(lambda: agent.status()["apps"])
        app.begin("go")
        app.do(canary)
        bundle = agent.report()
    assert not bundle.holds(canary)
    assert "not in replay.ship_payloads" in bundle.manifest["jankbox"]["replay"]["trace_only"]


def outgrow_the_log(agent, *command):
    with Recorded(agent, *command, flags=SMALL_LOG) as app:
        app.do(*["load /dev/urandom"] * 100)
        app.jank()
        return app.answers, agent.await_staged()[0]


def test_a_long_run_replays_from_its_checkpoint(start_agent, viewer):
    agent = start_agent(JANK, f"--replay.ship_payloads={viewer}", *SMALL_LOG)
    answers, bundle = outgrow_the_log(agent, viewer, "with-checkpoints")
    assert 0 < bundle.manifest["jankbox"]["replay"]["log_bytes"] <= 256 * 1024
    replayed = run("jankbox", "replay", "run", bundle.path)
    assert replayed.returncode == 0, replayed.stderr
    # Each answer depends on all that came before, so these are right only if the state was restored.
    tail = replayed.stdout.splitlines(keepends=True)
    assert 2 < len(tail) < 40 and tail == answers[-len(tail):]


def test_a_long_run_without_checkpoints_is_a_trace_only(start_agent, viewer):
    _, bundle = outgrow_the_log(start_agent(JANK, f"--replay.ship_payloads={viewer}", *SMALL_LOG), viewer)
    assert len(bundle.rows("replay", operation="read", result=8192)) == 100
    assert "replay.max_log" in only_error_line(run("jankbox", "replay", "run", bundle.path))


def test_a_log_that_has_moved_past_the_glitch_is_not_shipped(start_agent, viewer):
    agent = start_agent(JANK, f"--replay.ship_payloads={viewer}", "--capture.after=20s", *SMALL_LOG)
    with Recorded(agent, viewer, "with-checkpoints", flags=SMALL_LOG) as app:
        app.jank()
        app.do(*["load /dev/urandom"] * 100)
        agent.restart()  # Which closes the window.
    assert "moved past the glitch" in agent.await_staged()[0].manifest["jankbox"]["replay"]["trace_only"]


def test_the_agents_own_limit_holds(start_agent, viewer):
    agent = start_agent(JANK, f"--replay.ship_payloads={viewer}", "--replay.max_log=64KiB")
    _, bundle = outgrow_the_log(agent, viewer, "with-checkpoints")
    assert "the agent's replay.max_log" in bundle.manifest["jankbox"]["replay"]["trace_only"]
