"""A device's state folder and its real helpers, with helper_driver in the agent's place."""

import json
import secrets
import subprocess
from pathlib import Path

from server_rig import BUILD, TIMEOUT, run

DRIVER = BUILD / "tests/bin/helper_driver"
# Enough block requests for a bundle of several PATCHes.
LARGE = 40_000


def make_bundle(path, *flags, requests=0, bundle_id=None):
    """Writes a real bundle, and returns its id."""
    bundle_id = bundle_id or secrets.token_hex(16)
    with open(path, "wb") as out:
        command = [DRIVER, "bundle", f"--id={bundle_id}", f"--requests={requests}", *flags]
        subprocess.run(command, stdout=out, check=True, timeout=TIMEOUT)
    return bundle_id


class Helper:
    """A running `jankbox pack` or `jankbox sync`. Killing `driver` closes its channel."""

    def __init__(self, *arguments):
        self.driver = subprocess.Popen([DRIVER, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                                       bufsize=0)
        self.pid = self.next_report()["pid"]
        self.reports = []
        self.exit = None

    def next_report(self):
        line = self.driver.stdout.readline()
        assert line, self.driver.stderr.read()
        return json.loads(line)

    def wait(self):
        """Returns the last report. A helper must print nothing of its own."""
        try:
            output, errors = self.driver.communicate(timeout=TIMEOUT)
        finally:
            self.driver.kill()
        assert errors == b""
        *self.reports, ending = map(json.loads, output.splitlines())
        self.exit = ending["exit"]
        return self.reports[-1] if self.reports else None


class Device:
    """`flags` go to every command, and may be added to."""

    def __init__(self, folder, *flags):
        self.folder = Path(folder)
        self.uploader_dir = self.folder / "state/uploader"
        self.uploader_dir.mkdir(mode=0o700, parents=True)
        self.flags = [f"--agent.state_dir={self.folder}/state", f"--agent.socket={self.folder}/none", *flags]

    def jankbox(self, *arguments):
        return run("jankbox", *self.flags, *arguments)

    def start(self, helper, *flags):
        return Helper(helper, *self.flags, *flags)

    def stage(self, *flags, requests=0):
        """Packs a window, and returns the bundle's id."""
        bundle_id = secrets.token_hex(16)
        report = self.start("pack", f"--id={bundle_id}", f"--requests={requests}", *flags).wait()
        assert report["outcome"] == "done", report
        return bundle_id

    def sync(self, *flags):
        return self.start("sync", *flags).wait()

    def staged(self):
        """The bytes of each staged bundle, by id."""
        result = self.jankbox("spool", "export", "--json", self.folder / "export")
        assert result.returncode == 0, result.stderr
        return {item["id"]: Path(item["path"]).read_bytes() for item in json.loads(result.stdout)["bundles"]}
