"""Runs bench-pool, and sorts its lines by their label."""

from collections import defaultdict

from machine import BENCH_PROGRAMS, run

PATHS = ("best", "atomic")


def trial(*arguments: object) -> dict[str, list[tuple[float, ...]]]:
    """For each label, a column for each number, with a value for each snapshot."""
    lines = defaultdict(list)
    for label, *numbers in map(str.split, run(BENCH_PROGRAMS / "bench-pool", *arguments).splitlines()):
        lines[label].append(map(float, numbers))
    return {label: list(zip(*rows)) for label, rows in lines.items()}
