"""Simulated devices against a real server: many hold slow uploads open while others finish theirs.

usage: fleet_load.py FOLDER SLOW_DEVICES BUNDLES     (prints its findings as JSON)
"""

import base64
import hashlib
import json
import random
import resource
import secrets
import socket
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bundle_builder import stalled_frame
from server_rig import TIMEOUT, Server

QUICK_CLIENTS = 16
TLS_RECORD = 16384


class BundleTemplate:
    """Sound bundles of 70 KiB that differ only in their ids."""

    def __init__(self, folder):
        builder, dice = stalled_frame(), random.Random(1)
        for _ in range(4500):
            builder.request(dice.uniform(0, 900), dice.uniform(0.05, 2), 20, "bystander")
        self.id = builder.own["id"]
        self.content = builder.write(Path(folder) / "template.tar").read_bytes()

    def make(self):
        bundle_id = secrets.token_hex(16)
        return bundle_id, self.content.replace(self.id.encode(), bundle_id.encode(), 1)


class TusDevice:
    """A newly enrolled device, which speaks over whichever connection it is given."""

    def __init__(self, server, link):
        self.headers = {"Authorization": f"Bearer {server.enrol_token}", "Tus-Resumable": "1.0.0"}
        token = json.loads(self.ask(link, "POST", "/api/v1/enrol").body)["token"]
        self.headers["Authorization"] = f"Bearer {token}"

    def ask(self, link, method, path, headers=None, body=None):
        link.request(method, path, body, {**self.headers, **(headers or {})})
        response = link.getresponse()
        response.body = response.read()
        return response

    def post(self, link, bundle_id, content):
        values = {"id": bundle_id, "sha256": hashlib.sha256(content).hexdigest()}
        metadata = ",".join(f"{key} {base64.b64encode(text.encode()).decode()}"
                            for key, text in values.items())
        return self.ask(link, "POST", "/api/v1/uploads",
                        {"Upload-Length": len(content), "Upload-Metadata": metadata})

    def create(self, link, bundle_id, content):
        response = self.post(link, bundle_id, content)
        assert response.status == 201, response.body
        return "/api/v1/" + response.headers["Location"]

    def patch_headers(self, offset=0):
        return {**self.headers, "Content-Type": "application/offset+octet-stream", "Upload-Offset": offset}

    def send(self, link, bundle_id, content):
        return self.ask(link, "PATCH", self.create(link, bundle_id, content), self.patch_headers(), content)

    def has_stored(self, link, bundle_id, content):
        receipt = json.loads(self.ask(link, "GET", f"/api/v1/receipts/{bundle_id}").body)
        return receipt.get("sha256") == hashlib.sha256(content).hexdigest()


class SlowUpload:
    """One PATCH whose TLS records arrive in parts, as on a bad link. Half a record costs a server most."""

    def __init__(self, server, device, path, content):
        self.socket = socket.create_connection((server.host, server.port), TIMEOUT)
        self.incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.tls = server.tls.wrap_bio(self.incoming, outgoing, server_hostname=server.host)
        self._complete(self.tls.do_handshake, lambda: self.socket.sendall(outgoing.read()))
        headers = {**device.patch_headers(), "Host": server.host, "Content-Length": len(content)}
        lines = [f"PATCH {path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", ""]
        self.tls.write("\r\n".join(lines).encode())
        self.socket.sendall(outgoing.read())
        self.tls.write(content)
        self.unsent = memoryview(outgoing.read())

    def _complete(self, step, before_waiting=lambda: None):
        while True:
            try:
                return step()
            except ssl.SSLWantReadError:
                before_waiting()
                received = self.socket.recv(TLS_RECORD)
                assert received, "the server closed the connection"
                self.incoming.write(received)

    def trickle(self, size):
        """Always keeps the last byte back."""
        size = min(size, len(self.unsent) - 1)
        self.socket.sendall(self.unsent[:size])
        self.unsent = self.unsent[size:]

    def status(self):
        with self.socket:
            return int(self._complete(self.tls.read).split()[1])

    def finish(self):
        self.socket.sendall(self.unsent)
        return self.status()


def peak_resident_bytes(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("VmHWM"))


class Fleet:
    def __init__(self, server):
        self.server = server
        self.template = BundleTemplate(server.folder)
        self.threads = ThreadPoolExecutor(QUICK_CLIENTS)
        self.slow = []
        self.own = threading.local()

    def link(self):
        """This thread's kept connection. It is made anew if the server may have found it idle."""
        if time.monotonic() - getattr(self.own, "used", -TIMEOUT) > 10:
            self.own.link = self.server.connect()
        self.own.used = time.monotonic()
        return self.own.link

    def begin_slow_upload(self, _):
        device, (bundle_id, content) = TusDevice(self.server, self.link()), self.template.make()
        upload = SlowUpload(self.server, device, device.create(self.link(), bundle_id, content), content)
        upload.trickle(TLS_RECORD * 3 // 2)
        self.slow.append(upload)
        return device, bundle_id

    def keep_trickling(self, stop):
        while not stop.wait(1):
            for upload in self.slow[:]:
                upload.trickle(256)

    def upload_quickly(self, device):
        """On a connection of its own, as a device's sync does. Returns the seconds that it took."""
        bundle_id, content = self.template.make()
        began = time.monotonic()
        link = self.server.connect()
        assert device.send(link, bundle_id, content).status == 204
        assert device.has_stored(link, bundle_id, content)
        link.close()
        return time.monotonic() - began

    def is_stored(self, begun):
        device, bundle_id = begun
        content = self.template.content.replace(self.template.id.encode(), bundle_id.encode(), 1)
        return device.has_stored(self.link(), bundle_id, content)

    def run(self, slow_devices, bundles):
        stop = threading.Event()
        with self.threads, ThreadPoolExecutor(1) as beside:
            trickling = beside.submit(self.keep_trickling, stop)
            try:
                begun = list(self.threads.map(self.begin_slow_upload, range(slow_devices)))
                quick = list(self.threads.map(lambda _: TusDevice(self.server, self.link()), range(bundles)))
                began = time.monotonic()
                latencies = sorted(self.threads.map(self.upload_quickly, quick))
                seconds = time.monotonic() - began
                files_open = len(list((self.server.data / "store/drafts").iterdir()))
            finally:
                stop.set()
            trickling.result()
            # All at once, as when a network comes back.
            for upload in self.slow:
                upload.trickle(len(upload.unsent))
            statuses = list(self.threads.map(SlowUpload.finish, self.slow))
            stored = sum(self.threads.map(self.is_stored, begun))
        return {"bundle_bytes": len(self.template.content), "bundles_per_second": bundles / seconds,
                "median_seconds": latencies[bundles // 2], "p99_seconds": latencies[bundles * 99 // 100],
                "slow_open": files_open, "slow_accepted": statuses.count(204), "slow_stored": stored,
                "peak_bytes": peak_resident_bytes(self.server.process.pid)}


if __name__ == "__main__":
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with Server(sys.argv[1]) as started:
        # After the server has started, which must raise its own.
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        print(json.dumps(Fleet(started).run(int(sys.argv[2]), int(sys.argv[3]))))
