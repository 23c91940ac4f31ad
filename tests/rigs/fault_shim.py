"""Steers the library of tests/faults in the processes of one machine: a device or a server."""

import ctypes
import fcntl
import json
import mmap
import os
import struct
import tarfile
from unittest import mock

from server_rig import BUILD, wait_until

PACK, SYNC, SERVE = 1, 2, 3
UNDO_HEADER = struct.Struct("3q")


class Control(ctypes.Structure):
    _fields_ = [(name, ctypes.c_int64) for name in (
        "wall_offset_ns", "boot_offset_ns", "victim", "steps_left", "with_power", "power_off",
        "synchronous_off")]


def read_undo_log(path):
    """Oldest first. A last record that is cut short belongs to a write that was never made."""
    log, at = path.read_bytes(), 0
    while at + UNDO_HEADER.size <= len(log):
        offset, length, size = UNDO_HEADER.unpack_from(log, at)
        at += UNDO_HEADER.size + length
        if at <= len(log):
            yield offset, log[at - length:at], size


class Shim:
    def __init__(self, folder):
        self.folder = folder
        for name in ("unsynced", "packed"):
            (folder / name).mkdir(parents=True)
        (folder / "control").write_bytes(bytes(Control()))
        with open(folder / "control", "r+b") as file:
            self.control = Control.from_buffer(mmap.mmap(file.fileno(), 0))

    def loaded(self):
        """Programs that start within this block have the library."""
        return mock.patch.dict(os.environ, LD_PRELOAD=str(BUILD / "tests/lib/libfault_shim.so"),
                               FAULT_SHIM_FOLDER=str(self.folder))

    def arm(self, victim, steps, with_power=False):
        self.control.victim = 0
        self.control.steps_left, self.control.with_power = steps, with_power
        self.control.victim = victim

    def has_fired(self):
        return self.control.steps_left <= 0

    def await_every_exit(self):
        def all_gone():
            with open(self.folder / "control") as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    return False
            return True
        wait_until(all_gone)

    def drop_unsynced(self, data, random=None):
        """Undoes SQLite's unsynced writes in the folder `data`: all, or with `random` about half of them."""
        dropped = 0
        for log in sorted((self.folder / "unsynced").iterdir()):
            records = list(read_undo_log(log))
            if records and (data / log.name).exists():
                with open(data / log.name, "r+b", buffering=0) as file:
                    for offset, old, _ in reversed(records):
                        if not random or random.random() < 0.5:
                            os.pwrite(file.fileno(), old, offset)
                            dropped += 1
                    if not random:
                        file.truncate(records[0][2])
                    os.fsync(file.fileno())
            log.unlink()
        return dropped

    def keep_unsynced(self):
        for log in (self.folder / "unsynced").iterdir():
            log.unlink()

    def packed(self):
        """The id and the bytes of every bundle that a packer has built."""
        for path in (self.folder / "packed").iterdir():
            try:
                with tarfile.open(path) as tar:
                    yield json.load(tar.extractfile("manifest.json"))["jankbox"]["id"], path.read_bytes()
            except (tarfile.TarError, KeyError):
                pass  # Its packer died before it was whole.
