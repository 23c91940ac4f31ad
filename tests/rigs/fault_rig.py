"""A real agent and a real server, each on its own disk, and the account of what became of each bundle."""

import json
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import ExitStack

from agent_rig import Agent, App
from fault_link import FaultLink
from fault_shim import Shim
from server_rig import BUILD, TIMEOUT, Server, wait_until
from small_disk import SmallDisk, memory_disk

# This quota makes chunks of 32 KiB, so that a cheap bundle has several.
FLAGS = ("--spool.quota=768KiB", "--spool.min_free=1MiB", "--pool.size=1MiB", "--capture.after=0",
         "--capture.max_reports_per_day=100000", "--upload.checkin=800ms", "--upload.timeout=3s")
READY = "apps connect at"
NOISE = """
import random
name, bits = sdk.name(b'noise'), random.Random({seed}).getrandbits
for _ in range(3500): sdk.counter(name, bits(63))"""


class Violation(AssertionError):
    """The product broke its promise."""


def require(holds, complaint):
    if not holds:
        raise Violation(complaint)


class LoggedAgent(Agent):
    """Watches the log while it starts, which is far cheaper than asking all the time."""

    def start(self):
        with open(self.log, "ab") as log:
            starts = self.log.read_text().count(READY)
            self.process = subprocess.Popen([BUILD / "bin/jankboxd", *self.flags], stderr=log)
        wait_until(lambda: self.log.read_text().count(READY) > starts)
        wait_until(lambda: self.jankbox("status").returncode == 0)


class FaultRig(ExitStack):
    def __init__(self, folder, random, synchronous_off=None):
        """`synchronous_off` is "device" or "server", for showing that the rig can see a loss."""
        super().__init__()
        self.folder, self.random, self.synchronous_off = folder, random, synchronous_off
        self.asked = set()  # Bundles that the agent has promised, in its present life.
        self.written_off = set()
        self.planted = Counter()  # Losses that the run itself has caused, by the spool's reason.
        self.earlier_spools = Counter()
        self.dropped_writes = 0

    def __enter__(self):
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise
        return self

    def _set_up(self):
        self.enter_context(memory_disk(self.folder, "512m"))
        self.device_disk = self.enter_context(SmallDisk(self.folder / "device/state", 16))
        self.server_disk = self.enter_context(SmallDisk(self.folder / "server/data", 64))
        self.device_shim, self.server_shim = Shim(self.folder / "device"), Shim(self.folder / "server")
        self.device_shim.control.synchronous_off = self.synchronous_off == "device"
        self.server_shim.control.synchronous_off = self.synchronous_off == "server"
        self.server = Server(self.folder / "server")
        self.callback(self.server.stop, signal.SIGKILL)
        self.start_server()
        self.link = self.enter_context(FaultLink(self.server))
        self.link.keep_alive = True
        settings = self.folder / "device.conf"
        settings.write_text(self.server.device_conf.read_text())
        self.agent = self.enter_context(LoggedAgent(self.folder / "device", *FLAGS, f"--config={settings}",
                                                    f"--upload.url={self.link.url}", start=False))
        self.callback(self.agent.stop, signal.SIGKILL)
        self.start_agent()
        self.upload_until(lambda: self.link.receipts)  # The device enrols before anything strikes it.

    def start_server(self):
        with self.server_shim.loaded():
            self.server.start()

    def start_agent(self):
        self.asked.clear()
        self.noisy = False
        with self.device_shim.loaded():
            self.agent.start()
        if self.random.random() < 0.5:
            self.make_noise()

    def stop_agent(self):
        self.agent.stop(signal.SIGKILL)
        self.device_shim.await_every_exit()

    def make_noise(self):
        """Until the agent restarts, each bundle has several chunks."""
        if not self.noisy:
            app = App(self.agent.socket)
            app.do(NOISE.format(seed=self.random.getrandbits(32)))
            app.kill()
        self.noisy = True

    def spool_command(self, *arguments):
        # Whatever opens the database must do so through the VFS, or the undo logs would be stale.
        with self.device_shim.loaded():
            return json.loads(self.agent.output("spool", "--json", *arguments))

    def report(self):
        bundle_id = self.agent.output("report").strip()
        self.asked.add(bundle_id)
        return bundle_id

    def stage(self):
        bundle_id = self.report()
        self.wait(lambda: bundle_id in self.staged())
        return bundle_id

    def staged(self):
        """Every bundle that the agent has reported as staged."""
        return set(re.findall(r"staged bundle ([0-9a-f]{32})", self.agent.log.read_text()))

    def on_the_way(self):
        return (self.asked | self.staged()) - self.link.receipts - self.written_off

    def is_idle(self):
        status = self.agent.status()
        captures = status["captures"]
        if status["spool"]["pending"] or captures["waiting"] or captures["open"]:
            return False
        # The agent hears of a `spool retry` only at its next check-in.
        return all(bundle["state"] != "pending" for bundle in self.spool_command("list")["bundles"])

    def wait(self, condition):
        """Asking the agent costs a process, so a slow check is made less often."""
        deadline = time.monotonic() + TIMEOUT
        while (began := time.monotonic()) and not condition():
            require(time.monotonic() < deadline, "no progress\n" + self.agent.log.read_text()[-1500:] +
                    self.server.log.read_text()[-1000:])
            time.sleep(min(0.05 + 5 * (time.monotonic() - began), 1))

    def upload_until(self, condition):
        """Keeps a bundle on its way."""
        checked = time.monotonic()

        def holds():
            nonlocal checked
            if condition():
                return True
            # One that seems to be on its way may have been evicted.
            if not self.on_the_way():
                self.report()
            elif time.monotonic() > checked + 3:
                checked = time.monotonic()
                if self.is_idle():
                    self.written_off |= self.on_the_way()
            return False
        self.wait(holds)

    def settle(self):
        """Lets the spool empty, and checks that it counted whatever did not arrive. Returns its counts."""
        self.wait(self.is_idle)
        spool = self.spool_command("list")
        require(spool["bundles"] == [], f"bundles were left behind: {spool}")
        counts = Counter(spool["lost"], uploaded=spool["uploaded"]) + self.earlier_spools
        missing = self.staged() - self.link.receipts
        self.written_off = missing | self.asked
        lost = {reason: count for reason, count in counts.items() if reason not in ("uploaded", "evicted")}
        require(lost == self.planted, f"the spool lost {lost}, and the run planted {dict(self.planted)}")
        require(len(missing) <= counts["evicted"] + self.planted.total(), f"{missing} vanished: {counts}")
        return counts

    def audit(self):
        """Ends the run, and compares the server's store with what the packer built."""
        counts = self.settle()
        self.agent.stop()
        self.device_shim.await_every_exit()
        self.server.stop()
        stored = self.server.export()
        vanished = self.link.receipts - set(stored)
        require(not vanished, f"acknowledged and not stored: {vanished}")
        # A bundle that is evicted before its receipt arrives is stored, yet counts as evicted.
        unreceipted, staged = set(stored) - self.link.receipts, self.staged()
        require(len(unreceipted) <= counts["evicted"], f"stored, and never settled: {unreceipted}")
        require(len(staged | set(stored)) <= counts.total(),
                f"{len(staged)} were staged and {len(stored)} stored, and the spool says {counts}")
        # A second copy would be exported under a name that the packer never gave.
        packed = set(self.device_shim.packed())
        for name, path in stored.items():
            require((name, path.read_bytes()) in packed, f"{name} is not what the packer built")
        require(self.link.largest_resend <= self.link.largest_chunk,
                f"a break cost {self.link.largest_resend} bytes, and a chunk has {self.link.largest_chunk}")
        return Counter({"reported as staged": len(staged), "of those, stored": len(staged & set(stored)),
                        "counted as evicted": counts["evicted"], "counted as damaged": self.planted.total(),
                        "chunks sent again": self.link.resends,
                        "unsynced writes dropped": self.dropped_writes})
