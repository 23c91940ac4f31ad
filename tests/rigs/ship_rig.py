"""A folder and its replica, and the two commands between them."""

import json
import os
import random
import stat
import subprocess

from replay_rig import ENVIRONMENT, JANKBOX
from server_rig import TIMEOUT

WORK_FOLDER = ".jankbox-ship"


def noise(size, seed=1):
    return random.Random(seed).randbytes(size)


def listing(folder):
    """Kind, mode and content by path, and the time of each file."""
    found = {}
    for top, folders, files in os.walk(folder):
        for path in (os.path.join(top, name) for name in folders + files):
            status, content = os.lstat(path), None
            if stat.S_ISLNK(status.st_mode):
                content = os.readlink(path)
            elif stat.S_ISREG(status.st_mode):
                with open(path, "rb") as file:
                    content = file.read(), status.st_mtime_ns
            found[os.path.relpath(path, folder)] = stat.filemode(status.st_mode), content
    return found


def with_mounts(script):
    """They last only as long as the command."""
    return ["unshare", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]


class Shipment:
    def __init__(self, folder):
        self.top = folder
        self.original, self.replica, self.patch = folder / "original", folder / "replica", folder / "patch"
        self.state = folder / "state"
        self.original.mkdir()

    def write(self, name, content):
        (self.original / name).parent.mkdir(parents=True, exist_ok=True)
        (self.original / name).write_bytes(content)

    def shell(self, command, folder=None):
        subprocess.run(command, shell=True, cwd=folder or self.original, env=ENVIRONMENT, check=True)

    def replicate(self):
        subprocess.run(["cp", "-a", self.original, self.replica], check=True)

    def words(self, command, *arguments):
        return [str(JANKBOX), "ship", command, "--config=/dev/null", f"--agent.state_dir={self.state}",
                *map(str, arguments)]

    def run(self, words, **options):
        options = {"input": b"", "cwd": self.top, "env": ENVIRONMENT} | options
        return subprocess.run(words, capture_output=True, timeout=3 * TIMEOUT, **options)

    def pack(self, *command, flags=(), status=0, **options):
        """Makes the replica first, if there is none. Gives the report."""
        if not self.replica.exists():
            self.replicate()
        words = self.words("pack", "-o", self.patch, "--dir", ".", "--json", *flags, "--", *command)
        result = self.run(words, cwd=self.original, **options)
        assert result.returncode == status, result
        report = json.loads(result.stdout)
        assert report["patch_bytes"] == self.patch.stat().st_size
        return report | {"stderr": result.stderr.decode()}

    def apply_words(self, *flags):
        return self.words("apply", self.patch, "--dir", self.replica, "--json", *flags)

    def apply(self, *flags, under=()):
        result = self.run([*under, *self.apply_words(*flags)])
        assert result.returncode == 0, result
        return json.loads(result.stdout)

    def ship(self, *command, method, **options):
        """The replica must end as the original did, which is out of reach meanwhile."""
        report = self.pack(*command, **options)
        assert report["method"] == method, report
        away = self.original.rename(self.top / "away")
        assert self.apply()["method"] == method
        away.rename(self.original)
        assert listing(self.replica) == listing(self.original)
        return report

    def refusal(self, *flags, under=()):
        """The one line of an apply that must fail, and leave the replica as it was."""
        before = listing(self.replica)
        result = self.run([*under, *self.apply_words(*flags)])
        assert (result.returncode, result.stdout) == (1, b""), result
        assert listing(self.replica) == before
        (line,) = result.stderr.decode().splitlines()
        return line
