"""The faults of the fault run. Each returns once it has struck, and the machines are running again."""

import os
import signal
import sqlite3
import time
from contextlib import closing, contextmanager

from fault_proxy import answer
from fault_shim import PACK, SERVE, SYNC
from small_disk import filled

# About the writes and syncs that one bundle takes.
STEPS = {PACK: 120, SYNC: 100, SERVE: 80}


def kill_at_a_step(rig, victim, with_power=False):
    shim = rig.server_shim if victim == SERVE else rig.device_shim
    shim.arm(victim, rig.random.randint(1, STEPS[victim]), with_power)
    while victim == PACK and not shim.has_fired():
        bundle_id = rig.report()
        rig.wait(lambda: shim.has_fired() or bundle_id in rig.staged())
    rig.upload_until(shim.has_fired)


def kill_agent(rig):
    rig.report()
    time.sleep(rig.random.random() ** 2 * 0.4)
    rig.stop_agent()
    rig.start_agent()


def kill_packer(rig):
    kill_at_a_step(rig, PACK)


def kill_uploader(rig):
    kill_at_a_step(rig, SYNC)


def kill_server(rig):
    kill_at_a_step(rig, SERVE)
    rig.server.stop(signal.SIGKILL)
    rig.start_server()


def lose_unsynced(rig, shim, disk, databases, how):
    """"all" and "some" are of SQLite's writes. "cache" is all that the kernel holds, for every file."""
    shim.await_every_exit()
    if how == "cache":
        disk.lose_power()
        shim.keep_unsynced()
    else:
        rig.dropped_writes += shim.drop_unsynced(databases, rig.random if how == "some" else None)
    shim.control.power_off = False


def cut_device_power(rig, how):
    rig.device_shim.control.power_off = True
    rig.agent.stop(signal.SIGKILL)
    lose_unsynced(rig, rig.device_shim, rig.device_disk, rig.agent.state / "uploader", how)
    rig.start_agent()


def cut_server_power(rig, how):
    rig.server.stop(signal.SIGKILL)
    lose_unsynced(rig, rig.server_shim, rig.server_disk, rig.server.data, how)
    rig.start_server()


def device_power_loss(rig):
    if victim := rig.random.choice([PACK, SYNC, None]):
        kill_at_a_step(rig, victim, with_power=True)
    else:
        rig.stage()
    cut_device_power(rig, rig.random.choice(["all", "some", "cache"]))


def server_power_loss(rig):
    if rig.random.random() < 0.7:
        kill_at_a_step(rig, SERVE, with_power=True)
    else:
        receipts = len(rig.link.receipts)
        rig.upload_until(lambda: len(rig.link.receipts) > receipts)
    cut_server_power(rig, rig.random.choice(["all", "some", "cache"]))


def strike(rig, fault, methods=("PATCH", "PATCH", "PATCH", "POST", "GET")):
    # libcurl hides the loss of a kept connection by repeating the request, so both kinds are needed.
    rig.link.keep_alive = rig.random.random() < 0.7
    rig.upload_until(rig.link.arm(rig.random.choice(methods), fault).is_set)


def cut_mid_body(rig):
    share = rig.random.random()
    strike(rig, lambda exchange: rig.link.deliver_part(exchange, share).close(), ["PATCH"])


def stall_mid_body(rig):
    share = rig.random.random()

    def stall(exchange):
        with closing(rig.link.deliver_part(exchange, share)):
            exchange.rfile.read()  # Until the device gives up.
    strike(rig, stall, ["PATCH"])


def lost_reply(rig):
    strike(rig, rig.link.deliver)


def status_409(rig):
    strike(rig, answer(409), ["PATCH"])


def status_413(rig):
    strike(rig, answer(413), ["POST", "PATCH"])
    rig.wait(lambda: rig.spool_command("retry")["pending_again"] == 1 or rig.is_idle())
    rig.spool_command("retry")


def status_429(rig):
    strike(rig, answer(429, {"Retry-After": rig.random.choice([0, 0, 1])}))


def status_5xx(rig):
    status, server_acts = rig.random.choice([500, 502, 503, 504]), rig.random.random() < 0.5

    def fail(exchange):
        rig.link.deliver(exchange) if server_acts else exchange.read_body()
        exchange.reply(status)
    strike(rig, fail)


def device_disk_full(rig):
    with link_down(rig):
        waiting = rig.stage()
    with filled(rig.device_disk.mount):
        late = rig.report()
        rig.wait(lambda: rig.agent.status()["spool"]["problem"] or late in rig.staged())
        rig.wait(lambda: waiting in rig.link.receipts)
    rig.settle()


def server_disk_full(rig):
    def failures():
        return sum(rig.link.statuses[status] for status in (503, 507))
    with filled(rig.server_disk.mount):
        before = failures()
        rig.upload_until(lambda: failures() > before)


def clock_at_1970(rig):
    rig.device_shim.control.wall_offset_ns = -time.time_ns()
    before = len(rig.link.receipts)
    rig.stage()
    rig.upload_until(lambda: len(rig.link.receipts) > before)
    rig.device_shim.control.wall_offset_ns = 0


@contextmanager
def link_down(rig):
    rig.link.down = True
    yield
    rig.link.down = False


def spool_overflow(rig):
    evicted = rig.spool_command("list")["lost"].get("evicted", 0)
    rig.make_noise()
    with link_down(rig):
        while rig.agent.status()["spool"]["lost"].get("evicted", 0) <= evicted:
            rig.stage()
    rig.settle()


@contextmanager
def two_bundles_at_rest(rig):
    """Gives the spool's path and the first id, while nothing runs on the device."""
    with link_down(rig):
        first, _ = rig.stage(), rig.stage()
        rig.stop_agent()
        rig.device_shim.keep_unsynced()
        yield rig.agent.state / "uploader/spool.db", first
        rig.start_agent()
    rig.settle()


def damaged_bundle(rig):
    rig.settle()
    with two_bundles_at_rest(rig) as (path, first), closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE chunks SET bytes = zeroblob(length(bytes)) WHERE bundle = ?", [first])
        rig.planted["damaged"] += 1


def corrupt_spool(rig):
    counts = rig.settle()
    with two_bundles_at_rest(rig) as (path, _):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        with open(path, "r+b") as file:
            file.truncate(rig.random.choice([0, 5000]))
            os.fsync(file.fileno())
        rig.earlier_spools = counts
        rig.planted["corrupt_spool"] += 2


WEIGHTS = {kill_agent: 7, kill_packer: 7, kill_uploader: 9, kill_server: 8, device_power_loss: 9,
           server_power_loss: 9, cut_mid_body: 9, stall_mid_body: 3, lost_reply: 9, status_409: 4,
           status_413: 3, status_429: 4, status_5xx: 7, device_disk_full: 3, server_disk_full: 3,
           clock_at_1970: 3, spool_overflow: 1, damaged_bundle: 1, corrupt_spool: 1}
