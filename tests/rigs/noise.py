"""Unrelated load, which ends with its input.

    noise.py CPU_SHARE FOLDER [--raised]

It computes for that share of one core, and saves and reads a small file in FOLDER ten times a second.
--raised gives it the priority of scenarios.py's processes.
"""

import mmap
import os
import select
import sys
import threading
import time

from scenarios import raise_priority

PERIOD = 0.02


def use_disk(path):
    block = mmap.mmap(-1, 64 * 1024)
    while True:
        with open(path, "wb", buffering=0) as file:
            file.write(block)
            os.fsync(file.fileno())
        with open(os.open(path, os.O_RDONLY | os.O_DIRECT), "rb", buffering=0) as file:
            file.readinto(block)
        time.sleep(0.1)


def main(share, folder):
    threading.Thread(target=use_disk, args=[f"{folder}/noise-{os.getpid()}"], daemon=True).start()
    while not select.select([sys.stdin], [], [], PERIOD * (1 - share))[0]:
        until = time.monotonic() + PERIOD * share
        while time.monotonic() < until:
            pass


if __name__ == "__main__":
    if "--raised" in sys.argv:
        raise_priority()
    main(float(sys.argv[1]), sys.argv[2])
