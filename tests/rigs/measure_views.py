"""Times export, query and the page on a written bundle of a million events. It is not a test.

usage: /usr/bin/python3 tests/rigs/measure_views.py [FOLDER TO KEEP THE FILES IN]
"""

import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from browser import Page, start_chromium
from bundle_builder import stalled_frame
from server_rig import run

RUNS = 5
# Reading a pixel back makes the browser finish painting.
REDRAW = """(() => {
    const start = performance.now();
    controls.draw();
    controls.canvas.getContext('2d').getImageData(0, 0, 1, 1);
    return (performance.now() - start) / 1000; })()"""


def busy_bundle():
    """200 threads take turns on 8 more CPUs, with 620,000 switches, 310,000 wakings and 70,000 requests."""
    bundle, chance = stalled_frame(), random.Random(1)
    for cpu in range(2, 10):
        threads = range(100 * cpu, 100 * cpu + 25)
        for tid in threads:
            bundle.thread(tid, f"worker-{tid}", pid=threads[0])
        turns, step = 38_750, 3000 / 38_750
        for turn in range(turns):
            tid, start = chance.choice(threads), turn * step
            bundle.wake(start, cpu, 0, tid, "hardirq")
            bundle.switch(start + step / 10, cpu, 0, "runnable", tid)
            bundle.switch(start + step * chance.uniform(0.2, 0.9), cpu, tid, "sleeping", 0)
    for number in range(70_000):
        bundle.request(number / 24, chance.uniform(0.02, 0.3), 200, "worker-200")
    return bundle


def timed(action, *arguments):
    start = time.monotonic()
    action(*arguments)
    return time.monotonic() - start


def report(what, measure, runs=RUNS):
    print(f"{what}: {statistics.median(measure() for _ in range(runs)) * 1000:.0f} ms")


def measure_in(folder):
    bundle = busy_bundle().write(folder / "busy.tar")

    def jankbox(*arguments):
        run("jankbox", *arguments, bundle).check_returncode()

    for output in folder / "busy.pftrace", folder / "busy.html":
        report(f"export to {output.name}", lambda: timed(jankbox, "export", "-o", output))
        print(f"  {output.stat().st_size / 1e6:.1f} MB")
    for table in "ds", "sched":
        report(f"query over {table}", lambda: timed(jankbox, "query", f"SELECT count(*) FROM {table}"))
    with tempfile.TemporaryDirectory() as profile, start_chromium(profile) as driver:
        report("open the page", lambda: timed(Page, driver, folder / "busy.html"))
        page = Page(driver, folder / "busy.html")
        for view in "#show-glitch", "#show-all":
            page.click(view)
            report(f"redraw after {view}", lambda: page.value(REDRAW), runs=21)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure_in(Path(sys.argv[1] if len(sys.argv) > 1 else scratch).resolve())
