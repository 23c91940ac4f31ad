"""`jankbox record`, the folder that it leaves, and a bare loop device with the kernel's own counts."""

import csv
import fcntl
import io
import json
import os
import secrets
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import zstandard

from agent_rig import in_tracefs
from server_rig import BUILD, TIMEOUT, wait_until
from small_disk import memory_disk


class Recorder:
    """Scoped to this process's tree. As a context manager it starts, and is gone after the block."""

    def __init__(self, folder, *flags, output=True, **popen):
        folder.mkdir(exist_ok=True)
        self.session = folder / "session"
        self.log = folder / "record.log"
        self.instance = f"jankbox-test-{secrets.token_hex(4)}"
        self.command = [BUILD / "bin/jankbox", "record", *(["-o", self.session] if output else []), "--json",
                        "--config=/dev/null", f"--agent.state_dir={folder}/state",
                        f"--agent.instance={self.instance}", f"--scope.process_tree={os.getpid()}", *flags]
        self.popen = popen

    def __enter__(self):
        with open(self.log, "wb") as log:
            options = {"stdout": subprocess.PIPE, "stderr": log, **self.popen}
            self.process = subprocess.Popen(self.command, **options)
        return self

    def __exit__(self, *error):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
        try:
            self.process.communicate(timeout=TIMEOUT)
        finally:
            self.process.kill()

    def await_log(self, words):
        def said():
            alive = self.process.poll() is None
            log = self.log.read_text()
            assert alive or words in log, log
            return words in log
        wait_until(said)
        return self

    def await_rows(self, stream, count=1):
        wait_until(lambda: self.manifest["rows_written"][stream] >= count)

    def stop(self, how=signal.SIGINT):
        """Its summary."""
        self.process.send_signal(how)
        return self.wait()

    def wait(self):
        output = self.process.communicate(timeout=TIMEOUT)[0]
        assert self.process.returncode == 0, self.log.read_text()
        return json.loads(output)

    @property
    def manifest(self):
        return json.loads((self.session / "manifest.json").read_text())

    def files(self, stream):
        return sorted(self.session.glob(f"{stream}/{stream}_*.csv.zst"))

    def rows(self, stream, **wanted):
        """The rows whose columns have the wanted values. Every value is text."""
        tables = (csv.DictReader(io.StringIO(unpacked(path).decode(), newline=""), strict=True)
                  for path in self.files(stream))
        return [row for table in tables for row in table
                if all(row[column] == str(value) for column, value in wanted.items())]

    def holds(self, text):
        return any(text.encode() in unpacked(path) for path in self.session.rglob("*") if path.is_file())

    def check_counts_and_order(self):
        manifest = self.manifest
        for stream in manifest["streams"]:
            times = [int(row["mono_ns"]) for row in self.rows(stream)]
            assert times == sorted(times), stream
            assert (manifest["rows_written"][stream], manifest["files_written"][stream]) == (
                len(times), len(self.files(stream))), stream


def unpacked(path):
    content = path.read_bytes()
    if path.suffix != ".zst":
        return content
    frame = zstandard.ZstdDecompressor().decompressobj()
    content = frame.decompress(content)
    assert frame.eof, f"{path} is cut short"
    return content


class BareDisk:
    """A loop device over memory, with no filesystem, so that nothing but the test uses it."""

    def __init__(self, folder):
        self.folder = folder
        self.undo = ExitStack()

    def __enter__(self):
        with ExitStack() as undo:
            self.folder.mkdir()
            undo.enter_context(memory_disk(self.folder, "80m"))
            with open(self.folder / "image", "wb") as image:
                image.truncate(64 << 20)
            self.path = subprocess.check_output(["/usr/sbin/losetup", "--find", "--show", image.name],
                                                text=True).strip()
            undo.callback(subprocess.run, ["/usr/sbin/losetup", "--detach", self.path], check=True)
            fcntl.flock(undo.enter_context(open(self.path, "rb")), fcntl.LOCK_EX)  # Keeps udev away.
            self.undo = undo.pop_all()
        self.name = Path(self.path).name
        self.sysfs = Path("/sys/block") / self.name
        self.scope = f"--scope.devices={self.name}"
        return self

    def __exit__(self, *error):
        self.undo.close()

    def set_queue(self, name, value):
        """For as long as the disk is ours: the setting would outlast it."""
        setting = self.sysfs / "queue" / name
        self.undo.callback(setting.write_text, setting.read_text().split("[")[-1].split("]")[0])
        setting.write_text(value)

    def counters(self):
        """Once nothing is in flight: a request is counted only after its submitter is woken."""
        wait_until(lambda: (self.sysfs / "inflight").read_text().split() == ["0", "0"])
        fields = list(map(int, (self.sysfs / "stat").read_text().split()))
        places = {"read": 0, "read sectors": 2, "write": 4, "write sectors": 6, "discard": 11,
                  "discard sectors": 13, "flush": 15, "read merges": 1, "write merges": 5}
        return {name: fields[place] for name, place in places.items()}

    def read(self, count):
        """Makes exactly `count` requests."""
        subprocess.run(["dd", f"if={self.path}", "of=/dev/null", "bs=4k", f"count={count}", "iflag=direct",
                        "status=none"], check=True)

    @contextmanager
    def watching_submissions(self):
        """Gives a list that is filled, after the block, with the rwbs and sectors of each block_getrq that
        asks for a flush. They come from the kernel's own text, in an instance of their own."""
        major, minor = map(int, (self.sysfs / "dev").read_text().split(":"))
        instance = f"instances/jankbox-test-{secrets.token_hex(4)}"
        event = f"{instance}/events/block/block_getrq"
        seen = []
        try:
            wanted = f'dev == {major << 20 | minor} && rwbs ~ "*F*"'
            in_tracefs(f"mkdir {instance} && echo '{wanted}' > {event}/filter && echo 1 > {event}/enable")
            yield seen
            for line in in_tracefs(f"cat {instance}/trace").splitlines():
                if "block_getrq: " in line:
                    _, rwbs, _, _, sectors, *_ = line.split("block_getrq: ")[1].split()
                    seen.append((rwbs, int(sectors)))
        finally:
            in_tracefs(f"rmdir {instance}")
