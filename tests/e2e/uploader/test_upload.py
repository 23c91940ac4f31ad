"""Delivery by `jankbox sync` and `jankbox push` to a real server, through a link with faults."""

import json
import os
import select
import signal
import socket
import sqlite3
import stat
import threading
import time

import pytest

from device_rig import LARGE, Device, make_bundle
from fault_proxy import Exchange, FaultProxy, answer
from server_rig import TIMEOUT, Server, only_error_line, wait_until


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path / "server") as running:
        yield running


@pytest.fixture
def proxy(server):
    with FaultProxy(server) as running:
        yield running


@pytest.fixture
def device(tmp_path, server, proxy):
    return Device(tmp_path / "device", f"--config={server.device_conf}", f"--upload.url={proxy.url}")


def stored(server):
    return {name: path.read_bytes() for name, path in server.export().items()}


def assert_kept(report, outcome, problem=""):
    assert (report["outcome"], report["spool"]["pending"]) == (outcome, 1), report
    assert problem in report["problem"]


def assert_delivers_all(device, server, *flags):
    staged = device.staged()
    assert staged
    report = device.sync(*flags)
    assert (report["outcome"], report["spool"]["pending"]) == ("done", 0), report
    assert stored(server) == staged


def silence_after_half_a_patch(proxy):
    """Returns an event that is set once the link has gone silent."""
    silent = threading.Event()

    def fault(exchange):
        exchange.rfile.read(int(exchange.headers["Content-Length"]) // 2)
        silent.set()
        proxy.closing.wait(2 * TIMEOUT)
    proxy.inject("PATCH", fault)
    return silent


def test_reports_go_first_and_each_change_is_reported(device, server, proxy):
    proxy.keep_alive = True
    old, new, report = device.stage(requests=LARGE), device.stage(), device.stage("--report")
    staged = device.staged()
    sync = device.start("sync")
    assert sync.wait()["spool"] == {"pending": 0, "set_aside": 0, "uploaded": 3, "lost": {}}
    assert [(each["outcome"], each["spool"]["pending"]) for each in sync.reports] == [
        ("working", 3), ("working", 2), ("working", 1), ("working", 0), ("done", 0)]
    asked = [path.split("/")[-1] for method, path, _ in proxy.requests if method == "GET"]
    assert list(dict.fromkeys(asked)) == [report, old, new]
    assert stored(server) == staged
    assert proxy.connections == 1
    (token,) = device.uploader_dir.glob("token-*")
    assert stat.S_IMODE(token.stat().st_mode) == 0o600


def test_nothing_pending_means_no_connection(device, proxy):
    assert device.sync()["outcome"] == "done"
    assert proxy.connections == 0


def test_a_bundle_staged_meanwhile_is_picked_up(device, server, proxy):
    ids = {device.stage()}

    def stage_another(exchange):
        ids.add(device.stage())
        exchange.pass_on()
    proxy.inject("PATCH", stage_another)
    assert device.sync()["spool"]["uploaded"] == 2
    assert set(server.export()) == ids


def test_two_syncs_at_once_send_each_bundle_once(device, server, proxy):
    ids = {device.stage() for _ in range(3)}
    syncs = [device.start("sync") for _ in range(2)]
    assert [sync.wait()["spool"]["uploaded"] for sync in syncs] == [3, 3]
    assert set(server.export()) == ids
    assert len(proxy.seen("PATCH")) == 3 and len(proxy.seen("POST", "enrol")) == 1


def test_bundles_wait_for_a_server_that_is_down(device, server):
    device.stage()
    server.stop()
    assert_kept(device.sync(f"--upload.url={server.url}"), "retry", "check that the server is running")
    server.start()
    assert_delivers_all(device, server, f"--upload.url={server.url}")


@pytest.mark.parametrize("status, retry_after, seconds",
                         [(503, "7", 7), (429, "999999999", 3600), (500, "Wed, 21 Oct 2015 07:28:00 GMT", 0)])
def test_a_busy_server_is_tried_again_when_it_asks(device, server, proxy, status, retry_after, seconds):
    device.stage()
    proxy.inject("PATCH", answer(status, {"Retry-After": retry_after}))
    report = device.sync()
    assert_kept(report, "retry", str(status))
    assert report["retry_after"] == seconds
    assert_delivers_all(device, server)


def keep_700_bytes_and_drop(exchange):
    exchange.forward(exchange.read_body()[:700], without=["Upload-Checksum"])


def test_a_drop_on_a_kept_connection_is_mended_in_the_same_run(device, server, proxy):
    proxy.keep_alive = True
    device.stage()
    proxy.inject("PATCH", keep_700_bytes_and_drop)
    assert_delivers_all(device, server)
    assert proxy.seen("PATCH")[-1]["Upload-Offset"] == "700"


def test_resumes_from_the_servers_offset(device, server, proxy):
    device.stage(requests=LARGE)
    proxy.inject("PATCH", keep_700_bytes_and_drop)
    assert_kept(device.sync(), "retry")
    assert_delivers_all(device, server)
    assert [headers["Upload-Offset"] for headers in proxy.seen("PATCH")][:2] == ["0", "700"]
    assert len(proxy.seen("POST", "uploads")) == 1


@pytest.mark.parametrize("status", [404, 410])
def test_a_forgotten_upload_is_made_anew_once(device, server, proxy, status):
    device.stage()
    proxy.inject("PATCH", Exchange.read_body)
    proxy.inject("HEAD", answer(status))
    assert_kept(device.sync(), "retry")
    assert_delivers_all(device, server)
    assert len(proxy.seen("POST", "uploads")) == 2


def test_bytes_damaged_on_the_way_are_sent_again(device, server, proxy):
    device.stage()
    proxy.inject("PATCH", lambda exchange: exchange.relay(exchange.forward(b"?" + exchange.read_body()[1:])))
    assert_kept(device.sync(), "retry", "Upload-Checksum")
    assert_delivers_all(device, server)


def test_a_lost_last_reply_costs_no_second_upload(device, server, proxy):
    device.stage()
    proxy.inject("PATCH", lambda exchange: exchange.forward(exchange.read_body()))
    assert_kept(device.sync(), "retry")
    assert_delivers_all(device, server)
    assert len(proxy.seen("PATCH")) == 1


def test_only_a_matching_receipt_removes_a_bundle(device, server, proxy):
    bundle_id = device.stage()
    proxy.inject("PATCH", answer(204, {"Upload-Offset": len(device.staged()[bundle_id])}))
    assert_kept(device.sync(), "retry", "no receipt")
    proxy.inject("GET", answer(200, body=b"<html>Sign in to this network</html>"))
    assert_kept(device.sync(), "blocked", "upload.url")
    proxy.inject("GET", answer(200, body=json.dumps({"sha256": "0" * 64}).encode()))
    assert device.sync()["spool"] == {"pending": 0, "set_aside": 1, "uploaded": 0, "lost": {}}
    assert list(device.staged()) == [bundle_id]


@pytest.mark.parametrize("status, scheme", [(201, "http"), (201, "https"), (307, "https")])
def test_a_location_elsewhere_gets_nothing(device, proxy, status, scheme):
    device.stage()
    with socket.create_server(("127.0.0.1", 0)) as elsewhere:
        location = f"{scheme}://127.0.0.1:{elsewhere.getsockname()[1]}/upload"
        proxy.inject("POST", Exchange.pass_on, answer(status, {"Location": location}))
        assert_kept(device.sync(), "blocked")
        assert select.select([elsewhere], [], [], 0)[0] == []


def test_a_refused_bundle_is_set_aside_and_the_rest_go(device, server, proxy):
    refused, accepted = device.stage(), device.stage()
    proxy.inject("POST", Exchange.pass_on, answer(413))
    report = device.sync()
    assert (report["outcome"], report["spool"]["set_aside"]) == ("done", 1)
    assert refused in report["problem"]
    assert list(server.export()) == [accepted]
    assert "set aside: the server answered 413" in device.jankbox("spool", "list").stdout
    assert device.jankbox("spool", "retry").stdout.startswith("1 pending again")
    assert device.sync()["spool"] == {"pending": 0, "set_aside": 0, "uploaded": 2, "lost": {}}


def test_a_bundle_that_always_fails_holds_up_no_other(device, server, proxy):
    poisoned, *others = device.stage("--report"), device.stage(), device.stage()
    proxy.inject("GET", *[lambda exchange: exchange.reply(500) if poisoned in exchange.path
                          else exchange.pass_on()] * 100)
    assert [device.sync()["spool"]["pending"] for _ in range(4)] == [3, 3, 3, 1]
    others.append(device.stage())
    assert_kept(device.sync(), "retry", "500")
    assert set(server.export()) == set(others)


def test_a_damaged_bundle_is_counted_and_the_rest_go(device, server, proxy):
    first, damaged, last = device.stage(), device.stage(), device.stage()
    database = sqlite3.connect(device.uploader_dir / "spool.db", isolation_level=None)
    database.execute("UPDATE chunks SET bytes = zeroblob(length(bytes)) WHERE bundle = ?", [damaged])
    database.close()
    exported = device.jankbox("spool", "export", device.folder / "out")
    assert damaged in only_error_line(exported) and len(exported.stdout.splitlines()) == 2
    assert device.sync()["spool"] == {"pending": 0, "set_aside": 0, "uploaded": 2, "lost": {"damaged": 1}}
    assert set(server.export()) == {first, last}
    assert len(proxy.seen("PATCH")) == 2


def test_with_a_wrong_ca_nothing_is_sent(device, server, proxy, tmp_path):
    device.stage()
    wrong = Server(tmp_path / "other").ca
    assert_kept(device.sync(f"--upload.ca_file={wrong}"), "blocked", f"against upload.ca_file {wrong}")
    assert_kept(device.sync(f"--upload.ca_file={tmp_path}/none"), "blocked", "ca.pem")
    assert_kept(device.sync("--upload.ca_certificate=MIAA"), "blocked", "nothing was sent")
    assert_kept(device.sync(f"--upload.url=https://localhost:{proxy.server_port}"), "blocked", "not verify")
    assert proxy.requests == []
    assert_delivers_all(device, server, f"--upload.ca_file={server.ca}")


def test_a_wrong_enrolment_token_blocks(device, server):
    device.stage()
    server.device_conf.write_text(server.device_conf.read_text().replace(server.enrol_token, "wrong"))
    assert_kept(device.sync(), "blocked", "does not accept upload.enrol_token")


def test_a_silent_link_times_out_and_resumes(device, server, proxy):
    device.stage(requests=LARGE)
    proxy.inject("PATCH", Exchange.pass_on)
    silence_after_half_a_patch(proxy)
    assert_kept(device.sync("--upload.timeout=2s"), "retry", "no progress")
    assert_delivers_all(device, server)
    assert [headers["Upload-Offset"] for headers in proxy.seen("PATCH")].count("0") == 1


def test_a_slow_but_steady_link_outlasts_the_timeout(device, server):
    def trickle(exchange):
        body = b""
        while left := int(exchange.headers["Content-Length"]) - len(body):
            time.sleep(0.3)
            body += exchange.rfile.read(min(left, 16384))
        exchange.relay(exchange.forward(body))

    device.stage(requests=LARGE)
    with FaultProxy(server, receive_buffer=8192) as slow:
        slow.inject("PATCH", trickle)
        assert_delivers_all(device, server, f"--upload.url={slow.url}", "--upload.timeout=2s")


def test_a_silent_link_holds_up_neither_captures_nor_the_agents_exit(start_agent, server, proxy):
    silent = silence_after_half_a_patch(proxy)
    agent = start_agent(f"--config={server.device_conf}", f"--upload.url={proxy.url}", "--upload.timeout=1h")
    ids = {agent.report().id}
    assert silent.wait(TIMEOUT)
    ids.add(agent.report().id)
    agent.restart()
    wait_until(lambda: agent.status()["spool"]["uploaded"] == 2)
    assert set(server.export()) == ids


def test_sigterm_ends_a_sync_mid_transfer(device, server, proxy):
    device.stage()
    silent = silence_after_half_a_patch(proxy)
    sync = device.start("sync", "--upload.timeout=1h")
    assert silent.wait(TIMEOUT)
    os.kill(sync.pid, signal.SIGTERM)
    sync.wait()
    assert sync.exit == -signal.SIGTERM
    assert_delivers_all(device, server)


def test_a_sync_ends_with_its_agent(device, proxy):
    device.stage()
    silent = silence_after_half_a_patch(proxy)
    sync = device.start("sync", "--upload.timeout=1h")
    assert silent.wait(TIMEOUT)
    sync.driver.kill()
    # The helper shares the driver's pipes, so they close only when it has gone too.
    sync.driver.communicate(timeout=TIMEOUT / 2)


def test_push_names_bad_files_and_stores_the_rest(device, server, proxy, tmp_path):
    staged = device.stage()
    good, raw, junk = tmp_path / "good.tar", tmp_path / "raw.tar", tmp_path / "junk.tar"
    good_id = make_bundle(good, requests=LARGE)
    raw_id = make_bundle(raw, "--privacy.anonymize=false")
    junk.write_bytes(good.read_bytes()[:5000])
    result = device.jankbox("push", "--json", junk, raw, good)
    junk_line, raw_line = result.stderr.splitlines()
    assert result.returncode == 1 and str(junk) in junk_line and "--raw" in raw_line
    assert [item["stored"] for item in json.loads(result.stdout)["bundles"]] == [False, False, True]
    assert stored(server) == {good_id: good.read_bytes()}

    assert device.jankbox("push", "--raw", raw, good).returncode == 0
    assert device.sync()["spool"]["uploaded"] == 1
    assert set(server.export()) == {good_id, raw_id, staged}
    assert len(proxy.seen("POST", "enrol")) == 1 and len(proxy.seen("POST", "uploads")) == 3


def test_push_rides_out_a_fault_but_not_a_dead_server(device, server, proxy, tmp_path):
    path = tmp_path / "bundle.tar"
    bundle_id = make_bundle(path)
    proxy.inject("PATCH", answer(503))
    assert bundle_id in device.jankbox("push", path, f"--agent.state_dir={tmp_path}/new/state").stdout
    assert len(proxy.seen("POST", "uploads")) == 1
    server.stop()
    assert "cannot reach" in only_error_line(device.jankbox("push", path, path, f"--upload.url={server.url}"))
    assert "device.conf" in only_error_line(device.jankbox("push", path, "--upload.url="))
