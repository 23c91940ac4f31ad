"""Filesystems of a test's own, to fill and to pull the plug on. They need root."""

import errno
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from server_rig import wait_until


@contextmanager
def memory_disk(folder, size):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size},mode=700", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(mount):
    """Leaves no byte free on the filesystem that the test has mounted there."""
    assert os.path.ismount(mount)
    with open(mount / "filler", "wb", buffering=0) as filler:
        size, step = 0, 1 << 26
        while step >= 1024:
            try:
                os.posix_fallocate(filler.fileno(), size, step)
                size += step
            except OSError as error:
                assert error.errno == errno.ENOSPC
                step //= 2
    try:
        yield
    finally:
        with open(mount / "filler", "wb") as filler:
            os.fsync(filler.fileno())  # ext4 gives the blocks back only as its journal commits.


class SmallDisk:
    """ext4 on a loop device, at `mount` for the length of a `with` block."""

    def __init__(self, mount, mebibytes):
        self.mount = mount
        self.image = mount.with_suffix(".img")
        mount.mkdir(parents=True)
        subprocess.run(["/usr/sbin/mkfs.ext4", "-q", "-b4096", "-m0", "-Elazy_itable_init=0", self.image,
                        f"{mebibytes}M"], check=True, stdout=subprocess.DEVNULL)

    def __enter__(self):
        # With a slow journal, little but a sync makes a write last.
        subprocess.run(["mount", "-o", "loop,noatime,commit=600", self.image, self.mount], check=True)
        return self

    def __exit__(self, *error):
        subprocess.run(["umount", "--lazy", self.mount], check=True)

    def lose_power(self):
        """Comes back with only what had reached the device, and nothing of the kernel's cache."""
        number = os.stat(self.mount).st_dev
        activity = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}/stat")
        copy = self.image.with_suffix(".copy")

        def copied_at_rest():
            before = activity.read_text()
            subprocess.run(["cp", "--sparse=always", self.image, copy], check=True)
            in_flight = before.split()[8]
            return in_flight == "0" and activity.read_text() == before
        wait_until(copied_at_rest)
        self.__exit__()
        copy.replace(self.image)
        self.__enter__()
