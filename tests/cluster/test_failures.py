"""Two servers behind nginx, while each part fails in turn."""

import hashlib
import http.client
import queue
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

from cluster_rig import Cluster, as_flags
from device_rig import Device
from fleet_load import SlowUpload, TusDevice
from bundle_builder import stalled_frame
from server_rig import Server, wait_until

BUNDLES = 1000
DEVICES = 8


def wait_for_count(count, goal):
    """For as long as it keeps rising."""
    while (reached := count()) < goal:
        wait_until(lambda: time.sleep(0.2) or count() > reached)


def small_bundles(folder, count):
    """Their contents, by id."""
    builder = stalled_frame()
    template = builder.write(folder / "template.tar").read_bytes()
    ids = (f"{number:032x}" for number in range(count))
    return {new: template.replace(builder.own["id"].encode(), new.encode(), 1) for new in ids}


class Unavailable(Exception):
    pass


class PersistentDevice:
    """Sends each bundle in two pieces, and after any failure asks where it stands, as the uploader does."""

    def __init__(self, front):
        self.link = front.connect()
        self.tus = TusDevice(front, self.link)
        self.statuses = Counter()

    def expect(self, response, status):
        self.statuses[response.status] += 1
        # nginx gives 502 for a request that was with the server that died, and 409 follows if its last
        # commit arrives late.
        if response.status in (409, 502, 503):
            raise Unavailable
        assert response.status == status, (response.status, response.body)
        return response

    def deliver(self, bundle_id, content, give_up):
        path = None
        while not give_up.is_set():
            try:
                if path is None:
                    made = self.expect(self.tus.post(self.link, bundle_id, content), 201)
                    path, offset = "/api/v1/" + made.headers["Location"], 0
                else:
                    progress = self.expect(self.tus.ask(self.link, "HEAD", path), 200)
                    offset = int(progress.headers["Upload-Offset"])
                for end in len(content) // 2, len(content):
                    if offset < end:
                        headers = self.tus.patch_headers(offset)
                        self.expect(self.tus.ask(self.link, "PATCH", path, headers, content[offset:end]), 204)
                        offset = end
                return
            except (Unavailable, OSError, http.client.HTTPException):
                self.link.close()
                give_up.wait(0.1)


class Load:
    """Devices that deliver the bundles which have been released."""

    def __init__(self, front, bundles):
        self.devices = [PersistentDevice(front) for _ in range(DEVICES)]
        self.unreleased = list(bundles.items())
        self.released, self.delivered, self.over = queue.Queue(), [], threading.Event()
        self.threads = ThreadPoolExecutor(DEVICES)
        self.runs = [self.threads.submit(self.run, device) for device in self.devices]

    def run(self, device):
        for bundle_id, content in iter(self.released.get, None):
            device.deliver(bundle_id, content, self.over)
            self.delivered.append(bundle_id)

    def release(self, count):
        for _ in range(count):
            self.released.put(self.unreleased.pop())

    def count(self):
        for ended in filter(lambda run: run.done(), self.runs):
            ended.result()
        return len(self.delivered)

    def refusals(self):
        return sum(device.statuses[503] for device in self.devices)

    def close(self):
        self.over.set()
        for _ in self.devices:
            self.released.put(None)
        self.threads.shutdown()


@contextmanager
def outage(part, load, device):
    """The part crashes under load. Meanwhile a real device is refused, and keeps its bundle."""
    part.stop()
    refusals = load.refusals()
    load.release(DEVICES)
    bundle_id = device.stage()
    report = device.sync()
    assert "503" in report["problem"], report
    assert report["spool"]["pending"] == 1 and bundle_id in device.staged()
    wait_until(lambda: load.refusals() > refusals)
    yield bundle_id, device.staged()[bundle_id]
    part.start()
    wait_until(lambda: device.sync()["spool"]["pending"] == 0)


def kill_mid_upload(cluster, bundle_id, content):
    """The first server dies in the second piece of an upload, which then goes on through nginx."""
    doomed, half = cluster.servers[0], len(content) // 2
    with closing(doomed.connect()) as link:
        device = TusDevice(doomed, link)
        path = device.create(link, bundle_id, content)
        assert device.ask(link, "PATCH", path, device.patch_headers(), content[:half]).status == 204
        link.request("PATCH", path, headers={**device.patch_headers(half), "Expect": "100-continue",
                                             "Content-Length": len(content) - half})
        assert link.sock.recv(4096).startswith(b"HTTP/1.1 100 ")
        link.send(content[half:-1])
        doomed.stop(signal.SIGKILL)
    with closing(cluster.front.connect()) as link:
        assert device.ask(link, "HEAD", path).headers["Upload-Offset"] == str(half)
        assert device.ask(link, "PATCH", path, device.patch_headers(half), content[half:]).status == 204


def test_a_thousand_bundles_through_three_failures(backends, postgres, s3, tmp_path):
    catalog, store = backends.values()
    bundles = small_bundles(tmp_path, BUNDLES - 2)
    interrupted = bundles.popitem()
    with Cluster(tmp_path, backends) as cluster, closing(Load(cluster.front, bundles)) as load:
        device = Device(tmp_path / "device", f"--config={cluster.front.device_conf}")
        load.release(250)
        wait_for_count(load.count, 150)
        kill_mid_upload(cluster, *interrupted)
        bundles.update([interrupted])
        load.release(250)
        wait_for_count(load.count, 300)
        cluster.servers[0].start()
        for part, goal in (postgres, 400), (s3, 650):
            wait_for_count(load.count, goal)
            with outage(part, load, device) as kept:
                bundles.update([kept])
            load.release(min(250, len(load.unreleased)))
        wait_for_count(load.count, BUNDLES - 3)
        wait_for_count(lambda: postgres.number(catalog, "SELECT COUNT(*) FROM analyses"), BUNDLES)

        viewer = cluster.front.ask("tokens", "create", "viewer")["token"]
        for server in cluster.servers:
            groups = server.api("GET", "groups?app=player&cause=disk_stalled", viewer)[1]["groups"]
            assert max(group["bundles"] for group in groups) >= BUNDLES - 2
            assert postgres.password not in server.log.read_text() and s3.secret not in server.log.read_text()

    assert len(bundles) == BUNDLES
    rows = postgres.rows(catalog, "SELECT id, store_key FROM bundles JOIN analyses ON bundle = sequence")
    assert sorted(row[0] for row in rows) == sorted(bundles)
    assert s3.keys(store, "bundles/") == sorted(row[1] for row in rows)
    assert [postgres.number(catalog, f"SELECT COUNT(*) FROM {table}")
            for table in ("bundles", "receipts", "analyses", "jobs")] == [BUNDLES] * 3 + [0]
    assert {name: path.read_bytes() for name, path in cluster.front.export().items()} == bundles


def test_another_server_takes_over_the_job_of_a_dead_one(backends, postgres, s3, tmp_path):
    catalog = backends["--catalog"]
    (bundle_id, content), = small_bundles(tmp_path, 1).items()
    with Cluster(tmp_path, backends) as cluster:
        doomed, heir = cluster.servers
        heir.stop()
        with closing(doomed.connect()) as link:
            assert TusDevice(doomed, link).send(link, bundle_id, content).status == 204
        wait_until(lambda: postgres.rows(catalog, "SELECT 1 FROM analyses"))
        (first,), = postgres.rows(catalog, "SELECT serial_number FROM analyses")

        # With the store frozen, the job cannot end.
        s3.process.send_signal(signal.SIGSTOP)
        try:
            doomed.ask("reanalyze")
            wait_until(lambda: postgres.rows(catalog, "SELECT 1 FROM jobs WHERE lease <> ''"))
            doomed.stop(signal.SIGKILL)
        finally:
            s3.process.send_signal(signal.SIGCONT)
        heir.start()
        wait_until(lambda: not postgres.rows(catalog, "SELECT 1 FROM jobs"))
        assert postgres.rows(catalog, f"SELECT serial_number > {first} FROM analyses") == [["t"]]


def test_of_two_servers_one_takes_each_offset(backends, postgres, tmp_path):
    (bundle_id, content), = small_bundles(tmp_path, 1).items()
    with Cluster(tmp_path, backends) as cluster, closing(cluster.front.connect()) as link:
        device = TusDevice(cluster.front, link)
        path = device.create(link, bundle_id, content)
        rivals = [SlowUpload(server, device, path, content[:1000]) for server in cluster.servers]
        with ThreadPoolExecutor() as threads:
            assert sorted(threads.map(SlowUpload.finish, rivals)) == [204, 409]
            rivals = [SlowUpload(server, device, device.create(link, bundle_id, content), content)
                      for server in cluster.servers * 3]
            assert set(threads.map(SlowUpload.finish, rivals)) == {204}
        assert postgres.rows(backends["--catalog"], "SELECT sha256 FROM bundles") == [
            [hashlib.sha256(content).hexdigest()]]


def test_the_first_request_after_a_restart_succeeds(backends, postgres, s3, tmp_path):
    """Although the connections that the server kept are dead."""
    bundles = small_bundles(tmp_path, 2)
    with Server(tmp_path, init_flags=as_flags(backends)) as server:
        for bundle_id, content in bundles.items():
            with closing(server.connect()) as link:
                assert TusDevice(server, link).send(link, bundle_id, content).status == 204
            for part in postgres, s3:
                part.stop()
                part.start()
