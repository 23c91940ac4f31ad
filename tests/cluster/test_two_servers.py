"""The features beyond uploads, through nginx, which hands successive requests to different servers."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_rig import Agent
from cluster_rig import Cluster
from dashboard_rig import Fleet
from dual_rig import DualDevice, echo, read_through, register, steps
from bundle_builder import stalled_frame
from server_rig import wait_until
from viewer_rig import Recorded, build_viewer, planted_line


@pytest.fixture
def cluster(backends, tmp_path):
    with Cluster(tmp_path, backends) as started:
        yield started


def test_a_dual_run_is_served_first_by_a_server(cluster, tmp_path):
    register(cluster.front, steps())
    device = DualDevice(tmp_path / "device", cluster.front, steps())
    with device.start(["gate", "a", "b"]) as run:
        assert read_through(run.stdout.fileno(), b"b\n") == echo("gate", "a", "b")
        assert device.finish(run) == (0, b"", b"")


def test_an_agents_log_is_checked_and_later_removed(cluster, backends, s3, tmp_path):
    front = cluster.front
    plain, asan = build_viewer(tmp_path / "viewer"), build_viewer(tmp_path / "asan", "-fsanitize=address")
    build_id = front.ask("exe", "add", plain, "--exe", asan)["build_id"]
    with Agent(tmp_path / "agent", f"--config={front.device_conf}", "--trigger.jank=100ms",
               f"--replay.ship_payloads={plain}") as agent, Recorded(agent, plain) as app:
        app.do("title sixteen-letters!")
        app.jank()
        wait_until(lambda: agent.status()["spool"]["uploaded"] > 0)
    wait_until(lambda: front.ask("findings")["bundles"][-1]["state"] != "waiting")
    (run,) = front.ask("findings")["bundles"][-1]["runs"]
    assert [(found["kind"], found["line"]) for found in run["findings"]] == [
        ("heap-buffer-overflow", planted_line("overflow"))]

    front.ask("exe", "remove", build_id)
    front.ask("retention", "set", "--payload-age=1ms", "--force")
    front.ask("retention", "apply")
    *kept, mark = s3.keys(backends["--store"])
    assert kept and all(key.endswith(".without-log.tar") for key in kept) and mark == "installation"


def test_one_login_shows_a_bundle_on_both_until_its_device_is_deleted(cluster, backends, s3):
    fleet = Fleet(cluster.front)
    device = fleet.add_device("1.0", [stalled_frame()])
    bundle = "/api/v1" + fleet.bundle_path(device)
    login = cluster.front.request("POST", "/api/v1/session", {"Authorization": f"Bearer {fleet.admin}"})
    session = {"Cookie": login.headers["Set-Cookie"].split(";")[0],
               "X-CSRF-Token": json.loads(login.body)["csrf_token"]}
    for server in cluster.servers:
        wait_until(lambda: json.loads(server.request("GET", "/api/v1/groups", session).body)["groups"])
        for view in "verdict", "timeline", "perfetto":
            assert b"save_state" in server.request("GET", f"{bundle}/{view}", session).body
        assert [server.request("GET", f"{bundle}/download", session).body] == list(fleet.contents.values())
        metrics = server.request("GET", "/metrics", session).body.decode().splitlines()
        assert {"jankbox_devices 1", "jankbox_stored_bundles 1", "jankbox_open_uploads 0"} <= set(metrics)

    cluster.front.ask("devices", "delete", device)
    assert s3.keys(backends["--store"]) == ["installation"]
    for server in cluster.servers:
        assert json.loads(server.request("GET", "/api/v1/groups", session).body)["groups"] == []
    one, two = cluster.servers
    assert two.request("DELETE", "/api/v1/session", session).status == 204
    assert one.request("GET", "/api/v1/session", session).status == 401


def test_no_check_in_is_refused_for_a_conflict_with_others(cluster, backends, postgres):
    """In tables this small, PostgreSQL takes nearly any two transactions for a conflict."""
    fleet = Fleet(cluster.front)
    with ThreadPoolExecutor(9) as threads:
        changes = threads.submit(lambda: [cluster.front.ask("settings", "set", f"trigger.jank={100 + step}ms")
                                          for step in range(5)])
        devices = list(threads.map(lambda _: fleet.add_device("1.0", [], lineages=[["a"]] * 10), range(16)))
    versions = [change["version"] for change in changes.result()]
    assert versions == sorted(set(versions))
    assert sorted(postgres.rows(backends["--catalog"], "SELECT device FROM usage_periods")) == [
        [device] for device in sorted(devices)]
