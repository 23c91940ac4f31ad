"""What a bundle and a check-in cost a server, and from that the sizing in docs/reference/sizing.md."""

import configparser
import http.client
import json
import secrets
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Iterator

import sizing
import usage
from dashboard import FILLER, SERVER, Client, new_installation
from machine import KIB, TIMEOUT, PROGRAMS, ROOT, background, require, run, scratch, wait_until
from table import Row, series

# Bundles, by the events in each. The largest is a full pool of the default size.
SAMPLES = {2000: 200, sizing.EVENTS: 40, 1_000_000: 4}
STORED_BUNDLES = 100_000
DEVICES, CLIENTS = 1000, 8


@contextmanager
def serving(data: Path, client: Client, analysis_workers: int) -> Iterator[int]:
    with background(SERVER, "serve", "--data", data, "--analysis-workers", analysis_workers,
                    stderr=subprocess.DEVNULL) as server:
        wait_until(client.is_up, "the server")
        yield server.pid


def cpu_seconds(pid: int) -> float:
    return usage.cpu_nanoseconds(pid) / 1e9 + usage.ended_children_cpu_seconds(pid)


def catalog_rows(data: Path) -> int:
    with closing(sqlite3.connect(data / "catalog.db")) as catalog:
        tables = catalog.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT IN "
                                 "('sqlite_sequence', 'first_times')").fetchall()
        return sum(catalog.execute(f"SELECT COUNT(*) FROM {table}").fetchone()[0] for table, in tables)


def catalog_bytes(data: Path, *tables: str) -> int:
    """The pages of these tables and of their indexes."""
    query = ("SELECT SUM(pgsize) FROM dbstat JOIN sqlite_master USING (name) "
             f"WHERE tbl_name IN ({', '.join('?' * len(tables))})")
    with closing(sqlite3.connect(data / "catalog.db")) as catalog:
        return int(catalog.execute(query, tables).fetchone()[0])


def cost_of_bundles(folder: Path, events: int, count: int) -> sizing.BundleCost:
    data = folder / "data"
    client = new_installation(data)
    run(FILLER, "files", folder / "bundles", "--bundles", count + 1, "--events", events)
    first, *bundles = sorted((folder / "bundles").iterdir())

    def push(bundle: Path) -> None:
        run(PROGRAMS / "jankbox", "push", "--config", data / "device.conf", bundle,
            f"--agent.state_dir={folder}/device", f"--agent.socket={folder}/none")

    # The first bundle pays for what happens once, such as enrolling.
    with serving(data, client, 1):
        push(first)
        wait_until(lambda: int(client.ask("overview")["bundles"]) == 1, "the first verdict")
    rows = catalog_rows(data)
    with serving(data, client, 0) as pid:
        began = cpu_seconds(pid)
        for bundle in bundles:
            push(bundle)
        ingest = cpu_seconds(pid) - began
    # Workers begin before the server answers, so this also counts its start.
    with serving(data, client, 1) as pid:
        run(SERVER, "groups", "--wait", "--data", data)
        analysis = cpu_seconds(pid)
        require(client.ask("overview")["bundles"] == count + 1, "not every bundle was analyzed")
    stored = sum(path.stat().st_size for path in (data / "store").rglob("*") if path.is_file())
    return sizing.BundleCost(ingest / count, analysis / count, stored / (count + 1),
                             (catalog_rows(data) - rows) / count)


def cost_of_keeping(folder: Path) -> sizing.KeepingCost:
    data = folder / "data"
    client = new_installation(data)
    with serving(data, client, 0) as pid:
        client.ask("overview")
        empty = usage.status_bytes(pid, "RssAnon")
    run(FILLER, "catalog", "--data", data, "--bundles", STORED_BUNDLES, "--events", sizing.EVENTS)
    with serving(data, client, 0) as pid:
        require(client.ask("overview")["bundles"] == STORED_BUNDLES, "the catalog is not full")
        loading, memory = cpu_seconds(pid), usage.status_bytes(pid, "RssAnon") - empty
        rounds = 20
        for _ in range(rounds):
            client.ask("overview")
            client.ask("groups?limit=6")
        page = (cpu_seconds(pid) - loading) / rounds
    sizes = catalog_bytes(data, "bundles", "analyses"), catalog_bytes(data, "receipts")
    totals = *sizes, memory, loading, page
    return sizing.KeepingCost(*(total / STORED_BUNDLES for total in totals))


class Device:
    """It has been restarted often, and runs three apps."""

    def __init__(self, link: http.client.HTTPSConnection, enrol_token: str) -> None:
        self.token = enrol_token
        self.token = self.post(link, "enrol", "")["token"]
        self.lineage = [secrets.token_hex(8) for _ in range(16)]
        self.period = secrets.token_hex(8)
        self.minutes = 0

    def post(self, link: http.client.HTTPSConnection, route: str, body: str) -> Any:
        link.request("POST", f"/api/v1/{route}", body.encode(), {"Authorization": f"Bearer {self.token}"})
        response = link.getresponse()
        answer = response.read()
        require(response.status in (200, 201), f"{route} gave {response.status}: {answer[:200]!r}")
        return json.loads(answer)

    def check_in(self, link: http.client.HTTPSConnection) -> None:
        self.minutes += 5
        shared = {"build": "synthetic-1.0", "model": "synthetic-phone",
                  "thresholds_ns": {"jank": 10**8, "freeze": 2 * 10**9, "slow_io": 10**9,
                                    "system_stall": 2 * 10**9}}
        apps = {app: {"frames": self.minutes * 3600, "suppressed": 1} for app in ("player", "maps", "camera")}
        period = {"id": self.period, "day": int(time.time() // 86_400), "recorded_ms": self.minutes * 60_000,
                  "captures": 1, "sampled_out": 0, "apps": apps, **shared}
        self.post(link, "checkin", json.dumps({
            "format": 1, "version": "synthetic", "wall_ms": int(time.time() * 1000), "kernel": True,
            "anonymized": True, "fleet_key": True, "spool": {}, "lineage": self.lineage, "periods": [period],
            **shared}))


def cost_of_devices(folder: Path) -> sizing.DeviceCost:
    data = folder / "data"
    client = new_installation(data)
    settings = configparser.ConfigParser()
    settings.read(data / "device.conf")

    def connect() -> "closing[http.client.HTTPSConnection]":
        return closing(http.client.HTTPSConnection("127.0.0.1", client.port, context=client.tls,
                                                   timeout=TIMEOUT))

    def check_in_on_one_connection(some: list[Device]) -> None:
        with connect() as link:
            for device in some:
                device.check_in(link)

    with serving(data, client, 0) as pid:
        with connect() as link:
            devices = [Device(link, settings["upload"]["enrol_token"]) for _ in range(DEVICES)]
        check_in_on_one_connection(devices)
        # With no handshakes, the catalog's one writer is what holds them up.
        with ThreadPoolExecutor(CLIENTS) as clients:
            began = time.monotonic()
            list(clients.map(check_in_on_one_connection, [devices[at::CLIENTS] for at in range(CLIENTS)]))
            rate = DEVICES / (time.monotonic() - began)
        # The process's first thread does all the network's work.
        network_thread = Path(f"/proc/{pid}/task/{pid}")
        cpu, network = cpu_seconds(pid), usage.thread_cpu_nanoseconds(network_thread)
        for device in devices:
            check_in_on_one_connection([device])
        cpu, network = cpu_seconds(pid) - cpu, usage.thread_cpu_nanoseconds(network_thread) - network
    return sizing.DeviceCost(cpu / DEVICES, network / 1e9 / DEVICES, rate,
                             catalog_bytes(data, "tokens", "devices", "device_health") / DEVICES,
                             catalog_bytes(data, "usage_periods", "usage_apps") / DEVICES)


def measure() -> Iterator[Row]:
    # Not /tmp, which may be memory.
    with scratch(str(ROOT / "build")) as folder:
        bundles = {events: cost_of_bundles(folder / str(events), events, count)
                   for events, count in SAMPLES.items()}
        keeping, device = cost_of_keeping(folder / "keeping"), cost_of_devices(folder / "devices")
    each = bundles.values()
    yield Row("events in a bundle", series(list(bundles), 0))
    yield Row("  CPU to receive, check and store it, ms", series([one.ingest_seconds * 1000 for one in each]))
    yield Row("  CPU to analyze it, ms", series([one.analysis_seconds * 1000 for one in each]))
    yield Row("  stored, KiB", series([one.stored_bytes / KIB for one in each], 0))
    yield Row("  catalog rows", series([one.catalog_rows for one in each]))
    yield Row("a kept bundle: catalog bytes, and its receipt's",
              series([keeping.catalog_bytes, keeping.receipt_bytes], 0))
    yield Row("  bytes of each server's memory", f"{keeping.memory_bytes:,.0f}")
    yield Row("  CPU at each start, and for each overview page, us",
              series([keeping.start_seconds * 1e6, keeping.page_seconds * 1e6], 2))
    yield Row("a check-in: CPU, and the network thread's part, ms",
              series([device.checkin_seconds * 1000, device.network_seconds * 1000], 2))
    yield Row("  check-ins a second into SQLite", f"{device.checkins_per_second:,.0f}")
    yield Row("a device: catalog bytes, and more for each day",
              series([device.catalog_bytes, device.daily_bytes], 0))
    yield from sizing.project(sizing.Costs(bundles[sizing.EVENTS], keeping, device))
