"""A bug that the device never notices, found by replay: on the server, and by `jankbox replay run`."""

import json
import signal
from types import SimpleNamespace

import pytest

from replay_rig import FILTER_PROBE
from server_rig import only_error_line, run, wait_until
from viewer_rig import SOURCE, Recorded, build_viewer, planted_line

HARMLESS = ["title short", "zoom 2"]
OVERFLOW = "title sixteen-letters!"


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("builds")
    sanitizers = {"asan": "address", "tsan": "thread", "ubsan": "undefined"}
    return SimpleNamespace(plain=build_viewer(folder / "viewer"), **{
        name: build_viewer(folder / name, f"-fsanitize={flag}") for name, flag in sanitizers.items()})


class Fleet:
    def __init__(self, server, agent, program):
        self.server, self.agent, self.program = server, agent, program
        self.seen = set()

    def command(self, *arguments):
        return run("jankbox-server", *arguments, "--data", self.server.data)

    def json(self, *arguments):
        result = self.command(*arguments, "--json")
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def glitch(self, *lines, flags=()):
        """The id of the bundle of a jank that follows this input."""
        with Recorded(self.agent, self.program, flags=flags) as app:
            app.do(*lines)
            app.jank()
            wait_until(lambda: self.agent.status()["spool"]["uploaded"] > len(self.seen))
        (bundle_id,) = set(self.server.export()) - self.seen
        self.seen.add(bundle_id)
        return bundle_id

    def replay_of(self, bundle_id):
        wait_until(lambda: self.json("findings", bundle_id)["bundles"][0]["state"] != "waiting")
        return self.json("findings", bundle_id)["bundles"][0]

    def findings_in(self, bundle_id):
        """By check, each of which must have repeated the whole log or found something."""
        runs = self.replay_of(bundle_id)["runs"]
        assert all(run["complete"] or run["findings"] for run in runs), runs
        return {run["check"]: [place_of(finding) for finding in run["findings"]] for run in runs}


def place_of(finding):
    assert finding["file"] == str(SOURCE), finding
    return finding["kind"], finding["function"], finding["line"]


@pytest.fixture
def fleet(live_server, start_agent, builds):
    agent = start_agent(f"--config={live_server.device_conf}", "--trigger.jank=100ms",
                        f"--replay.ship_payloads={builds.plain}")
    return Fleet(live_server, agent, builds.plain)


def test_the_server_names_the_line_of_each_planted_bug(fleet, builds):
    fleet.json("exe", "add", builds.plain, "--check", "memcheck",
               "--exe", builds.asan, "--exe", builds.tsan, "--exe", builds.ubsan)
    harmless = fleet.glitch(*HARMLESS)
    harmful = fleet.glitch("thumbnails", "zoom 999999", OVERFLOW, flags=["--serial"])

    assert fleet.findings_in(harmless) == {"memcheck": [], "asan": [], "tsan": [], "ubsan": []}
    assert fleet.findings_in(harmful) == {
        "memcheck": [("invalid-write", "SetTitle", planted_line("overflow"))],
        "asan": [("heap-buffer-overflow", "SetTitle", planted_line("overflow"))],
        "tsan": [("data-race", "MakeThumbnail", planted_line("race"))],
        "ubsan": [("undefined-behavior", "Zoom", planted_line("undefined"))]}
    assert f"{SOURCE}:{planted_line('overflow')}" in fleet.command("findings").stdout

    paths = fleet.server.export()
    for flags in (["--check", "memcheck"], ["--exe", builds.asan]):
        checked = run("jankbox", "replay", "run", paths[harmful], *flags)
        assert checked.returncode == 1
        assert f"SetTitle at {SOURCE}:{planted_line('overflow')}" in checked.stderr
    assert run("jankbox", "replay", "run", paths[harmless], "--exe", builds.asan).returncode == 0


def test_a_build_that_is_registered_late_is_replayed_then(fleet, builds):
    bundle_id = fleet.glitch(OVERFLOW)
    unregistered = fleet.replay_of(bundle_id)
    assert unregistered["state"] == "none" and "exe add" in unregistered["reason"]

    fleet.server.stop(signal.SIGKILL)
    added = fleet.json("exe", "add", builds.plain, "--exe", builds.asan)
    assert (added["build_id"], added["bundles_enqueued"]) == (unregistered["build_id"], 1)
    assert [item["role"] for item in fleet.json("exe", "list")["files"]] == ["asan"]
    fleet.server.start()
    found = {"asan": [("heap-buffer-overflow", "SetTitle", planted_line("overflow"))]}
    assert fleet.findings_in(bundle_id) == found

    assert fleet.json("exe", "remove", added["build_id"]) == {"build_id": added["build_id"]}
    assert fleet.json("exe", "list")["files"] == [] and not list(fleet.server.data.rglob("executables/*"))
    assert fleet.findings_in(bundle_id) == found


def test_a_build_of_other_source_is_no_clean_bill(fleet, builds, tmp_path):
    (tmp_path / "other.c").write_text(SOURCE.read_text().replace("* 1000);", "* 999);"))
    other = build_viewer(tmp_path / "other", "-fsanitize=address", source=tmp_path / "other.c")
    fleet.json("exe", "add", builds.plain, "--exe", other)
    (replayed,) = fleet.replay_of(fleet.glitch(*HARMLESS))["runs"]
    assert not replayed["complete"] and "diverged" in replayed["problem"] and "usleep" in replayed["detail"]


def test_the_server_replays_under_the_system_call_filter(fleet, builds, tmp_path):
    probing = build_viewer(tmp_path / "probing", "-fsanitize=address", FILTER_PROBE)
    fleet.json("exe", "add", builds.plain, "--exe", probing)
    assert fleet.findings_in(fleet.glitch(*HARMLESS)) == {"asan": []}


def test_what_cannot_be_registered(live_server, builds, tmp_path):
    def refusal(*arguments, code=1):
        return only_error_line(run("jankbox-server", "exe", *arguments, "--data", live_server.data), code)

    assert "not an executable" in refusal("add", SOURCE)
    assert "--build-id" in refusal("add", build_viewer(tmp_path / "nameless", "-Wl,--build-id=none"))
    assert "--exe" in refusal("add", builds.plain, "--check", "asan", code=2)
    assert "one of them" in refusal("add", builds.plain, "--exe", builds.asan, "--exe", builds.asan, code=2)
    assert "exe list" in refusal("remove", "abcdef")
