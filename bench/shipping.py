"""The bytes that ship a change: a patch, zstd of the result, and rsync."""

import json
import random
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Iterator

from machine import PROGRAMS, require, run, scratch
from table import Row, judged

ROWS = 72_000
LEAST_RATIO = 30


def make_inputs(folder: Path) -> None:
    chance = random.Random(1)
    words = ["".join(chance.choices("abcdefghijklmnop", k=chance.randint(3, 9))) for _ in range(5000)]
    notes = [" ".join(chance.choices(words, k=10)) for _ in range(ROWS)]
    folder.mkdir()
    (folder / "text").write_text("\n".join(notes))
    with closing(sqlite3.connect(folder / "db")) as database, database:
        database.execute("create table notes(text, score integer)")
        rows = ((note, chance.getrandbits(62)) for note in notes)
        database.executemany("insert into notes values(?, ?)", rows)


def rsync_bytes(new: Path, old: Path) -> int:
    """Both ways, with its delta algorithm, which a local copy would skip, and with compression."""
    statistics = run("rsync", "--no-whole-file", "--ignore-times", "--compress", "--stats",
                     "--no-human-readable", new, old)
    counts = re.findall(r"Total bytes (?:sent|received): (\d+)", statistics)
    require(len(counts) == 2 and old.read_bytes() == new.read_bytes(), "rsync did not copy the file")
    return sum(map(int, counts))


def ship(top: Path, name: str, command: list[str]) -> tuple[str, float]:
    """Runs a command that changes the file `name`. Gives the sizes, and zstd's over the patch's."""
    original, replica, for_rsync = (shutil.copytree(top / "base", top / copy, dirs_exist_ok=True)
                                    for copy in ("original", "replica", "rsync"))
    jankbox, patch, result = PROGRAMS / "jankbox", top / "patch", original / name
    report = json.loads(run("env", "-i", "-C", original, "PATH=/usr/bin:/bin", jankbox, "ship", "pack",
                            "--config=/dev/null", f"--agent.state_dir={top}/state", "--json", "-o", patch,
                            "--dir", ".", "--", *command))
    run(jankbox, "ship", "apply", "--config=/dev/null", patch, "--dir", replica)
    require((replica / name).read_bytes() == result.read_bytes() != (top / "base" / name).read_bytes(),
            "the replica does not have the change")
    run("zstd", "-19", "--force", "-o", top / "result.zst", result)
    size, zstd = patch.stat().st_size, (top / "result.zst").stat().st_size
    rsync = rsync_bytes(result, for_rsync / name)
    return (f"{size:,} B as the {report['method']}, for {result.stat().st_size / 1e6:.1f} MB; "
            f"zstd {zstd:,} ({zstd / size:,.0f}x); rsync {rsync:,} ({rsync / size:,.0f}x)"), zstd / size


def measure() -> Iterator[Row]:
    with scratch() as top:
        make_inputs(top / "base")
        for share in (4, 1000):
            update = f"update notes set score = random() where random() % {share} = 0"
            sizes, ratio = ship(top, "db", ["sqlite3", "db", update])
            yield judged(f"sqlite3 updates 1 row in {share}", sizes, f"zstd at least {LEAST_RATIO}x",
                         ratio >= LEAST_RATIO)
        yield Row("sed -i changes most lines", ship(top, "text", ["sed", "-i", "s/a/A/", "text"])[0])
