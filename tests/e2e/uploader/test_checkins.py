"""What a real agent tells a real server about itself, who it is there, and how it gets there."""

import base64
import hashlib
import os
import shutil
import signal
import socket
import time
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from device_rig import Device
from fault_proxy import Exchange, FaultProxy, answer
from server_rig import Server, wait_until
from remote_settings_rig import ConnectProxy, ManagedAgent, select_rows, set_remotely

USAGE = """SELECT build, thresholds, SUM(frames), SUM(suppressed) FROM usage_periods JOIN usage_apps
           USING (device, period) WHERE app = 'test-app' GROUP BY 1, 2 ORDER BY 1, 2"""


def devices(server):
    return {device["id"]: device for device in server.ask("devices", "list")["devices"]}


def lose_the_reply(exchange):
    exchange.forward(exchange.read_body())


def jank(agent, times):
    before = sum(agent.status()["captures"]["suppressed"].values())
    agent.app().do(f"jank(times={times})")
    agent.await_status(lambda status: sum(status["captures"]["suppressed"].values()) == before + times)


def test_totals_count_once_through_lost_replies_restarts_and_an_outage(enrol_agent, live_server):
    with FaultProxy(live_server) as link:
        agent = enrol_agent(f"--upload.url={link.url}", "--trigger.jank=100ms", "--capture.max_per_day=0",
                            "--device.build=one")
        device = agent.device_id()
        jank(agent, 3)
        link.inject("POST", lose_the_reply, lose_the_reply)
        agent.await_checkins()
        agent.restart(signal.SIGKILL)
        live_server.stop()
        jank(agent, 4)
        agent.flags.append("--device.build=two")
        agent.restart()
        jank(agent, 5)
        live_server.start()
        link.inject("POST", lose_the_reply)
        agent.await_version(set_remotely(live_server, "set", "trigger.freeze=1h"))
        jank(agent, 6)
        agent.await_checkins()
    rest = "jank=100ms slow_frames=off slow_io=off system_stall=off"
    assert select_rows(live_server, USAGE) == [("one", f"freeze=off {rest}", 7, 7),
                                               ("two", f"freeze=3600s {rest}", 6, 6),
                                               ("two", f"freeze=off {rest}", 5, 5)]
    assert select_rows(live_server, "SELECT COUNT(*) FROM usage_periods WHERE build = 'one'") == [(2,)]
    health = devices(live_server)[device]["health"]
    assert (health["cloned"], health["reported"]["crashes"], health["reported"]["build"]) == (False, 1, "two")
    assert "crashes: 1" in live_server.command("devices", "list").stdout


def test_recorded_time_matches_the_agents_own_total(enrol_agent, live_server):
    agent = enrol_agent()
    for _ in range(2):
        agent.await_checkins(4)
        agent.restart()
    agent.await_version(set_remotely(live_server, "set", "agent.paused=true"))
    agent.await_checkins()
    (heard,), = select_rows(live_server, "SELECT SUM(recorded_ms) / 1000.0 FROM usage_periods")
    resumed = time.monotonic()
    agent.reload("upload.url =")
    total = agent.report().manifest["jankbox"]["totals"]["recorded_seconds"]  # Rounded down.
    assert 1 < heard < total + 1 and total <= heard + time.monotonic() - resumed


def test_nothing_is_sent_without_consent_and_nothing_that_names_the_machine(enrol_agent, live_server):
    bodies = []

    def note(exchange):
        bodies.append(exchange.read_body())
        exchange.relay(exchange.forward(bodies[-1]))

    with FaultProxy(live_server) as link:
        link.take_fault = lambda method: note
        agent = enrol_agent(f"--upload.url={link.url}", "--privacy.consent=ask")
        agent.reload()
        assert link.connections == 0
        agent.output("consent", "give")
        agent.await_checkins()
    sent = b"".join(bodies).decode()
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert "lineage" in sent
    assert not any(name in sent for name in (f'"{socket.gethostname()}"', boot_id, str(agent.state)))


def test_one_image_gives_separate_identities_and_an_enrolled_one_gives_clones(
        enrol_agent, live_server, tmp_path):
    image = enrol_agent("--upload.url=", name="image")
    image.stop()
    for name in ("one", "two"):
        shutil.copytree(image.state, tmp_path / name / "state")
    one, two = enrol_agent(name="one"), enrol_agent(name="two")
    assert one.device_id() != two.device_id()
    one.await_checkins()
    shutil.copytree(one.state, tmp_path / "clone/state", ignore=shutil.ignore_patterns(".*", "*.db-*"))
    clone = enrol_agent(name="clone")
    clone.await_status(lambda status: status["device"]["cloned"])
    assert "CLONED" in clone.output("status")
    assert {name: device["health"]["cloned"] for name, device in devices(live_server).items()} == {
        one.device_id(): True, two.device_id(): False}
    clone.output("enrol")
    device = clone.await_checkins()["device"]
    assert device["id"] != one.device_id() and not device["cloned"]


def test_a_restored_server_flags_nothing_and_its_older_settings_apply(enrol_agent, live_server, tmp_path):
    agent = enrol_agent()
    agent.await_version(set_remotely(live_server, "set", "pool.size=2MiB"))
    live_server.stop()
    shutil.copytree(live_server.data, tmp_path / "backup")
    live_server.start()
    agent.restart(signal.SIGKILL)
    agent.await_version(set_remotely(live_server, "set", "pool.size=4MiB"))
    live_server.stop()
    shutil.rmtree(live_server.data)
    shutil.copytree(tmp_path / "backup", live_server.data)
    assert set_remotely(live_server, "set", "pool.size=8MiB") == 2
    live_server.start()
    status = agent.await_checkins(4)
    assert (status["device"]["cloned"], status["pool"]["size_bytes"]) == (False, 8 << 20)


def test_a_revoked_device_stops_and_keeps_its_bundles_until_it_is_reinstated(enrol_agent, live_server):
    with FaultProxy(live_server) as link:
        agent = enrol_agent(f"--upload.url={link.url}")
        live_server.ask("devices", "revoke", agent.device_id())
        agent.await_status(lambda status: status["device"]["revoked"])
        link.requests.clear()
        bundle = agent.report()
        agent.restart()
        agent.await_status(lambda status: status["device"]["revoked"])
        assert "REVOKED" in agent.output("status") and agent.status()["spool"]["pending"] == 1
        assert {(method, path) for method, path, _ in link.requests} == {("POST", "/api/v1/proof"),
                                                                         ("GET", "/api/v1/receipts/none")}
        device, = devices(live_server)
        live_server.ask("devices", "reinstate", device)
        agent.await_status(lambda status: status["spool"]["uploaded"] and not status["device"]["revoked"])
    assert list(live_server.export()) == [bundle.id] and agent.device_id() == device


def test_a_revoked_device_that_the_server_forgets_enrols_only_when_a_person_says(enrol_agent, live_server):
    with FaultProxy(live_server) as link:
        agent = enrol_agent(f"--upload.url={link.url}")
        device = agent.device_id()
        live_server.ask("devices", "revoke", device)
        agent.await_status(lambda status: status["device"]["revoked"])
        asked = len(link.seen("GET"))
        link.inject("PROOF", *[answer(200, body=b'{"proof": ""}')] * 2)
        link.inject("GET", answer(401), answer(401))
        wait_until(lambda: len(link.seen("GET")) > asked + 3)
        assert list(devices(live_server)) == [device]
        agent.output("enrol")
        assert agent.await_checkins()["device"]["id"] != device


def test_a_long_queue_does_not_hold_check_ins_back(enrol_agent, live_server):
    agent = enrol_agent("--upload.url=")
    for _ in range(2):
        agent.report()
    with FaultProxy(live_server) as link:
        link.inject("PATCH", lambda exchange: link.closing.wait(0.4) or Exchange.pass_on(exchange))
        agent.flags.append(f"--upload.url={link.url}")
        agent.restart()
        agent.await_status(lambda status: status["spool"]["uploaded"] == 2)
    steps = [path.rsplit("/")[-1] for method, path, _ in link.requests if method == "POST"]
    assert "checkin" in steps[steps.index("uploads"):len(steps) - steps[::-1].index("uploads")]


def pin_of(certificate):
    key = x509.load_pem_x509_certificate(certificate.read_bytes()).public_key()
    der = key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    return "sha256//" + base64.b64encode(hashlib.sha256(der).digest()).decode()


def test_one_pin_of_several_must_match(live_server, tmp_path):
    right, wrong = pin_of(live_server.data / "server.pem"), pin_of(live_server.ca)
    with FaultProxy(live_server) as link:
        device = Device(tmp_path / "device", f"--config={live_server.device_conf}",
                        f"--upload.url={link.url}")
        device.stage()
        report = device.sync(f"--upload.pin={wrong}")
        assert report["outcome"] == "blocked" and "upload.pin" in report["problem"] and link.requests == []
        assert device.sync(f"--upload.pin={wrong},{right}")["spool"]["uploaded"] == 1


def test_a_proxy_from_the_settings_with_its_password(live_server, tmp_path):
    device = Device(tmp_path / "device", f"--config={live_server.device_conf}")
    device.stage()
    with ConnectProxy(live_server.port, base64.b64encode(b"me:hunter2").decode()) as proxy:
        assert "407" in device.sync(f"--upload.proxy=http://{proxy.address}")["problem"]
        report = device.sync("--upload.proxy=http://me:hunter2@127.0.0.1:port")
        assert report["spool"]["pending"] == 1 and "hunter2" not in report["problem"]
        assert device.sync(f"--upload.proxy=http://me:hunter2@{proxy.address}")["spool"]["uploaded"] == 1
    assert set(proxy.requests) == {("CONNECT", f"127.0.0.1:{live_server.port}")}


def test_an_address_from_the_settings_stands_in_for_dns(tmp_path):
    server = Server(tmp_path / "server", host="fleet.invalid")
    server.host, server.tls.check_hostname = "127.0.0.1", False
    with server:
        device = Device(tmp_path / "device", f"--config={server.device_conf}", "--upload.proxy=off")
        device.stage()
        report = device.sync(f"--upload.url=https://other.invalid:{server.port}",
                             "--upload.resolve=127.0.0.1")
        assert report["outcome"] == "blocked" and "certificate" in report["problem"]
        assert device.sync("--upload.resolve=127.0.0.1")["spool"]["uploaded"] == 1
        device.stage()
        report = device.sync(f"--upload.resolve=Fleet.invalid:{server.port}:127.0.0.1")
        assert report["spool"]["uploaded"] == 2


def test_a_proxy_from_the_agents_environment(tmp_path):
    # libcurl takes any name under localhost for loopback, and the agent takes this one for a remote server's.
    server = Server(tmp_path / "server", host="fleet.localhost")
    server.host, server.tls.check_hostname = "127.0.0.1", False
    with server, ConnectProxy(server.port) as proxy:
        environment = {"PATH": os.environ["PATH"], "HTTPS_PROXY": f"http://{proxy.address}"}
        with ManagedAgent(tmp_path / "agent", server, env=environment) as agent:
            agent.output("report", "--wait")
            wait_until(server.export)
            assert set(proxy.requests) == {("CONNECT", f"fleet.localhost:{server.port}")}
            agent.reload("upload.proxy = off")
            agent.await_checkins()
            proxy.requests.clear()
            agent.await_checkins()
            assert proxy.requests == []
