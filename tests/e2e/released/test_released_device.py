"""An agent carries on from the released version's state folder and spool, with the server that they knew."""

import gzip
import io
import json
import sqlite3
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from device_rig import Device
from released_rig import (RELEASED, SERVER_URL, ReleasedServer, assert_keeps, digests, extract, facts, sha256,
                          sqlite_rows)
from saved_limits import struct, varint
from server_rig import only_error_line
from remote_settings_rig import ConnectProxy, ManagedAgent, select_rows

SAVED = facts("device")


def as_varint(number):
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + as_varint(number >> 7)


def sized(content):
    return as_varint(len(content)) + content


def as_if_saved_now(saved, numbers_before_the_clock=0):
    """Replaces the clocks' last reading, so that what counts for a day counts whenever the test runs."""
    state = struct(io.BytesIO(saved))
    head = b"".join(as_varint(varint(state)) for _ in range(numbers_before_the_clock))
    clock = struct(state)
    struct(clock)
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    # The times are signed, and so are doubled.
    reading = sized(boot_id) + as_varint(2 * time.clock_gettime_ns(time.CLOCK_BOOTTIME)) + as_varint(0)
    return sized(head + sized(sized(reading) + clock.read()) + state.read())


def query(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


@pytest.fixture
def server(tmp_path):
    with ReleasedServer(tmp_path / "server") as started:
        yield started


@pytest.fixture
def proxy(server):
    """It turns the device away until a test takes its credentials off."""
    with ConnectProxy(server.port, credentials="offline") as started:
        yield started


@pytest.fixture
def upgraded(server, proxy, tmp_path):
    """Starts an agent on the saved folder. Its files give no consent and leave every trigger off."""
    def start(*flags):
        agent = ManagedAgent(tmp_path / "agent", server, f"--upload.url={SERVER_URL}",
                             f"--upload.proxy=http://{proxy.address}", *flags)
        agent.write_settings("privacy.consent = ask")
        extract("state", agent.state)
        ledger, spool = agent.state / "ledger", agent.state / "uploader/spool.db"
        ledger.write_bytes(as_if_saved_now(ledger.read_bytes(), numbers_before_the_clock=1))
        (budget,), = query(spool, "SELECT saved FROM budget")
        query(spool, "UPDATE budget SET saved = ?", as_if_saved_now(budget))
        return agents.enter_context(agent)

    with ExitStack() as agents:
        yield start


def test_the_spool_keeps_every_row_and_bundle(tmp_path):
    device = Device(tmp_path)
    path = extract("state", tmp_path / "state") / "uploader/spool.db"
    saved = sqlite_rows(path)
    assert query(path, "PRAGMA user_version") == [(2,)] and all(saved.values())
    assert all(any(row[column] for row in saved["bundles"]) for column in saved["bundles"][0])

    assert_keeps(json.loads(device.jankbox("spool", "list", "--json").stdout), SAVED["spool"])
    assert {name: sha256(content) for name, content in device.staged().items()} == SAVED["bundles"]
    assert_keeps(sqlite_rows(path), saved)


def test_an_agent_keeps_its_consent_settings_counts_and_keys_with_no_server(upgraded, tmp_path):
    agent = upgraded()
    status = agent.status()
    assert status["recording"] and status["lost"] == {} and status["pool"]["size_bytes"] == 2 << 20
    assert_keeps(status, {key: SAVED[key] for key in ("settings", "captures")})

    manifest = agent.report().manifest
    assert (manifest["machine_id"], manifest["jankbox"]["privacy"]) == (SAVED["machine_id"], SAVED["privacy"])
    totals = manifest["jankbox"]["totals"]
    assert totals["suppressed"] == SAVED["captures"]["suppressed"] != {}
    assert totals["captures"] == SAVED["captures"]["total"] + 1
    assert totals["recorded_seconds"] >= SAVED["totals"]["recorded_seconds"] > 0
    assert totals["apps"] == {"viewer": {"frames": 4, "suppressed": 0},
                              "offline-app": {"frames": 3, "suppressed": 2}}
    agent.stop()
    kept = {name: digest for name, digest in digests(extract("state", tmp_path / "saved")).items()
            if not name.startswith(("ledger", "uploader/spool"))}
    assert kept.items() <= digests(agent.state).items()


def test_the_days_captures_reports_and_uploads_still_count(upgraded, proxy):
    proxy.credentials = None
    agent = upgraded(f"--capture.max_per_day={SAVED['captures']['today']}", "--capture.max_reports_per_day=4",
                     "--upload.daily_budget=100KiB")
    assert "capture.max_reports_per_day" in only_error_line(agent.jankbox("report"))
    agent.app().do("jank()")
    agent.await_status(lambda status: status["captures"]["suppressed"].get("daily_cap") == 1)
    # The bundle that is half sent would fit in a budget of which nothing was spent.
    status = agent.await_status(lambda status: "upload.daily_budget" in (status["upload"]["problem"] or ""))
    assert status["spool"]["uploaded"] == SAVED["spool"]["uploaded"]


def test_the_server_knows_the_device_and_gets_its_bundles_and_usage(upgraded, server, proxy):
    usage = "SELECT frames, suppressed FROM usage_apps WHERE app = 'offline-app'"
    assert select_rows(server, usage) == []
    proxy.credentials = None
    agent = upgraded()
    agent.await_status(lambda status: status["spool"]["uploaded"] == SAVED["spool"]["uploaded"] + 2)
    agent.output("spool", "retry")
    agent.await_status(lambda status: status["spool"]["uploaded"] == SAVED["spool"]["uploaded"] + 3)
    status = agent.await_checkins()

    assert (status["device"]["id"], status["device"]["cloned"]) == (SAVED["id"], False)
    assert status["captures"]["total"] == SAVED["captures"]["total"], "a capture request was obeyed twice"
    assert status["spool"]["lost"] == {"damaged": 1}
    assert {name: sha256(path.read_bytes()) for name, path in server.export().items()} == {
        **facts("server")["bundles"], **SAVED["bundles"]}
    half_sent = facts("server")["upload"]
    assert select_rows(server, f"SELECT id FROM uploads WHERE bundle_id = '{half_sent['id']}'") == [
        (Path(half_sent["path"]).name,)], "the upload was not resumed"
    assert select_rows(server, usage) == [(3, 2)]
    device, = (each for each in server.ask("devices", "list")["devices"] if each["id"] == SAVED["id"])
    assert device["health"]["reported"]["crashes"] == 1


def spool_of_schema_1(device):
    path = device.uploader_dir / "spool.db"
    path.write_bytes(gzip.decompress((RELEASED / "spool-1.db.gz").read_bytes()))
    return path


def test_a_schema_1_spool_is_migrated_and_delivered(live_server, tmp_path):
    device = Device(tmp_path / "device", f"--config={live_server.device_conf}")
    path = spool_of_schema_1(device)
    assert query(path, "PRAGMA user_version") == [(1,)]
    hashes = dict(query(path, "SELECT id, sha256 FROM bundles"))
    assert device.sync()["spool"] == {"pending": 0, "set_aside": 0, "uploaded": 2, "lost": {}}
    assert {name: sha256(file.read_bytes()) for name, file in live_server.export().items()} == hashes
    assert query(path, "PRAGMA user_version") > [(1,)]


def test_a_newer_spool_is_refused_untouched_by_every_command(live_server, tmp_path):
    device = Device(tmp_path / "device", f"--config={live_server.device_conf}")
    path = spool_of_schema_1(device)
    query(path, "PRAGMA user_version = 99")
    before = path.read_bytes()
    for helper in ("pack", "sync"):
        report = device.start(helper).wait()
        assert report["outcome"] == "blocked" and "upgrade jankbox" in report["problem"]
    assert "upgrade jankbox" in only_error_line(device.jankbox("spool", "list"))
    assert path.read_bytes() == before
