"""A loop device in memory, and fio at full rate on it."""

import json
import signal
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from subprocess import DEVNULL
from typing import Iterator

from machine import MIB, background, run, scratch


@contextmanager
def loop_device() -> Iterator[str]:
    """As large as a phone's disk, so that sector numbers take as many digits. It is sparse."""
    with scratch("/dev/shm") as folder:
        with open(folder / "image", "wb") as image:
            image.truncate(64 * 1024 * MIB)
        path = run("losetup", "--find", "--show", folder / "image").strip()
        with open(path, "rb"):
            # The kernel puts this off until the last close, so not even SIGKILL leaves the device behind.
            run("losetup", "--detach", path)
            yield Path(path).name


def fio(device: str, seconds: float) -> list[str]:
    return ["fio", f"--filename=/dev/{device}", "--direct=1", "--ioengine=libaio", "--bs=4k", "--iodepth=16",
            "--time_based", f"--runtime={seconds * 1000:.0f}ms", "--norandommap", "--thread",
            "--gtod_reduce=1", "--group_reporting", "--output-format=json",
            "--name=reader", "--rw=randread", "--name=writer", "--rw=randwrite", "--size=64M"]


def measure_iops(device: str, seconds: float) -> float:
    totals = json.loads(run(*fio(device, seconds)))["jobs"][0]
    return float(totals["read"]["iops"] + totals["write"]["iops"])


def keep_busy(device: str) -> AbstractContextManager[object]:
    return background(*fio(device, 600), stop=signal.SIGINT, stdout=DEVNULL, stderr=DEVNULL)
