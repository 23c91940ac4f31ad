"""Our two ends of tus, each against an independent implementation from npm."""

import hashlib
import json
import os
import subprocess
from contextlib import ExitStack

import pytest

from agent_rig import Bundle
from device_rig import LARGE, Device, make_bundle
from fault_proxy import Exchange, FaultProxy
from server_rig import TIMEOUT, ROOT, Server, only_error_line, wait_until

PEERS = ROOT / "tests/peers"


class TusServer(Server):
    """@tus/server, under a certificate that our `init` has made."""

    def __init__(self, folder, **options):
        super().__init__(folder)
        self.files = folder / "files"
        command = ["node", PEERS / "tus_server.js", self.files, self.data / "server.pem",
                   self.data / "server.key", json.dumps(options)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())
        self.flags = [f"--upload.url=https://127.0.0.1:{self.port}/files/", f"--upload.ca_file={self.ca}"]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.communicate()

    def uploads(self):
        """The name and path of each upload, whole or not."""
        return [(json.loads(info.read_text())["metadata"]["filename"], info.with_suffix(""))
                for info in self.files.glob("*.json")]

    def contents(self):
        return sorted((name, path.read_bytes()) for name, path in self.uploads())


@pytest.fixture
def start_tus_server(tmp_path):
    with ExitStack() as servers:
        yield lambda **options: servers.enter_context(TusServer(tmp_path / "tus", **options))


def keep_half_and_drop(exchange):
    body = exchange.read_body()
    connection = exchange.server.upstream.connect()
    connection.request("PATCH", exchange.path, body[:len(body) // 2], dict(exchange.headers))
    connection.close()


def test_tus_js_client_resumes_a_broken_upload_to_our_server(live_server, tmp_path):
    path = tmp_path / "bundle.tar"
    bundle_id = make_bundle(path, requests=LARGE)
    enrolled = live_server.request("POST", "/api/v1/enrol",
                                   {"Authorization": f"Bearer {live_server.enrol_token}"})
    authorization = {"Authorization": "Bearer " + json.loads(enrolled.body)["token"]}
    chunk = 200_000

    def break_once_the_server_has_half(exchange):
        keep_half_and_drop(exchange)
        asking = {**authorization, "Tus-Resumable": "1.0.0"}
        wait_until(lambda: chunk < int(
            live_server.request("HEAD", exchange.path, asking).headers["Upload-Offset"]))

    with FaultProxy(live_server) as proxy:
        proxy.inject("PATCH", Exchange.pass_on, break_once_the_server_has_half)
        options = {"endpoint": proxy.url + "/api/v1/uploads", "chunkSize": chunk, "headers": authorization,
                   "metadata": {"id": bundle_id, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}}
        subprocess.run(["node", PEERS / "tus_client.js", path, json.dumps(options)], check=True,
                       timeout=TIMEOUT, env={**os.environ, "NODE_EXTRA_CA_CERTS": str(live_server.ca)})
    offsets = [int(headers["Upload-Offset"]) for headers in proxy.seen("PATCH")]
    assert offsets[:2] == [0, chunk] and chunk < offsets[2] <= chunk * 3 // 2
    assert len(proxy.seen("POST")) == 1
    assert live_server.export()[bundle_id].read_bytes() == path.read_bytes()


def test_push_needs_only_the_endpoint_of_a_plain_server(start_tus_server, tmp_path):
    server = start_tus_server(relativeLocation=True)
    path = tmp_path / "bundle.tar"
    bundle_id = make_bundle(path, requests=LARGE)
    result = Device(tmp_path / "device", *server.flags).jankbox("push", path)
    assert result.returncode == 0, result.stderr
    assert server.contents() == [(f"{bundle_id}.tar", path.read_bytes())]


def test_sync_resumes_on_a_plain_server_after_a_break_and_a_lost_reply(start_tus_server, tmp_path):
    server = start_tus_server(relativeLocation=True)
    with FaultProxy(server) as proxy:
        device = Device(tmp_path / "device", f"--config={server.device_conf}",
                        f"--upload.url={proxy.url}/files")
        bundle_id = device.stage(requests=LARGE)
        content = device.staged()[bundle_id]

        def lose_the_last_reply(exchange):
            response = exchange.forward(exchange.read_body())
            if int(response.headers.get("Upload-Offset", 0)) < len(content):
                proxy.inject("PATCH", lose_the_last_reply)
                exchange.relay(response)
        proxy.inject("PATCH", Exchange.pass_on, keep_half_and_drop, lose_the_last_reply)
        reports = [device.sync()]
        while reports[-1]["outcome"] != "done" and len(reports) < 6:
            reports.append(device.sync())
    assert len(reports) >= 3 and reports[-1]["outcome"] == "done", [report["problem"] for report in reports]
    assert server.contents() == [(f"{bundle_id}.tar", content)]
    assert [headers["Upload-Offset"] for headers in proxy.seen("PATCH")].count("0") == 1
    assert proxy.seen("PATCH")[0]["Authorization"] == f"Bearer {server.enrol_token}"


def test_the_agent_uploads_to_a_plain_server(start_tus_server, start_agent):
    server = start_tus_server(relativeLocation=True)
    agent = start_agent(*server.flags)
    bundle_id = agent.output("report", "--wait").strip()
    wait_until(lambda: agent.status()["spool"]["uploaded"] == 1)
    (_, path), = server.uploads()
    assert Bundle(path).id == bundle_id
    assert "upload:" not in agent.log.read_text()
    assert "is a plain tus server" in agent.jankbox("doctor").stdout


def test_a_plain_server_that_names_http_is_told_what_to_change(start_tus_server, tmp_path):
    server = start_tus_server()
    make_bundle(tmp_path / "bundle.tar")
    result = Device(tmp_path / "device", *server.flags).jankbox("push", tmp_path / "bundle.tar")
    assert "relative Location" in only_error_line(result)
    assert [content for _, content in server.contents()] == [b""]
