"""Draws which of the last events each real tracer still holds, as build/bench/retention.svg."""

import os
from typing import Iterator

import tracers
from machine import MIB, NEEDS_KERNEL, ROOT, can_trace_kernel
from table import Row, skipped

OUTPUT = ROOT / "build/bench/retention.svg"
MEMORY = 4 * MIB
BUSY, QUIET, TURNS = 9000, 1000, 200
SHOWN = 300_000
LEFT, WIDTH, TOP, BAR, PITCH = 24, 750, 104, 36, 72
BLUE, ORANGE, GREY, INK = "#1f6fb2", "#d9822b", "#e6e8eb", "#24292f"
BOLD = 'font-weight="bold"'


def unbroken(ages: set[int]) -> int:
    """How many of the newest events are all there. The newest has the age 0."""
    return next(age for age in range(len(ages) + 1) if age not in ages)


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:g}" y="{y:g}" {style}>{words}</text>'


def x_of(age: int) -> float:
    return round(LEFT + WIDTH * (1 - min(age, SHOWN) / SHOWN), 2)


def runs_of(ages: set[int]) -> Iterator[tuple[int, int]]:
    """The first age of each run of kept events, and the age after its last."""
    shown = sorted(age for age in ages if age < SHOWN)
    members = set(shown)
    return zip((age for age in shown if age - 1 not in members),
               (age + 1 for age in shown if age + 1 not in members))


def strip(name: str, ages: set[int], y: int) -> Iterator[str]:
    yield text(LEFT, y - 7, name, BOLD)
    yield text(LEFT + WIDTH, y - 7, f"the last {unbroken(ages):,} with no gap", 'text-anchor="end"')
    yield f'<rect x="{LEFT}" y="{y}" width="{WIDTH}" height="{BAR}" fill="{GREY}"/>'
    shapes = {BLUE: "", ORANGE: ""}
    for newest, oldest in runs_of(ages):
        left, right = x_of(oldest), x_of(newest)
        shapes[ORANGE if newest else BLUE] += f"M{left:g} {y}H{right:g}v{BAR}H{left:g}z"
    yield from (f'<path d="{shape}" fill="{colour}"/>' for colour, shape in shapes.items() if shape)


def draw(kept: dict[str, set[int]]) -> str:
    axis = TOP + PITCH * (len(kept) - 1) + BAR + 20
    size = f'width="{2 * LEFT + WIDTH}" height="{axis + 16}"'
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13" '
             f'fill="{INK}">', f'<rect {size} fill="white"/>',
             text(LEFT, 28, f"Which of the last {SHOWN:,} events survive", f'font-size="17" {BOLD}'),
             text(LEFT, 48, f"Each tracer has {MEMORY // MIB} MiB. One core records {BUSY:,} events for each "
                  f"{QUIET:,} of another.")]
    for x, colour, meaning in ((LEFT, BLUE, "kept, with no gap"), (LEFT + 170, ORANGE, "kept, between gaps"),
                               (LEFT + 350, GREY, "overwritten")):
        parts += [f'<rect x="{x}" y="60" width="12" height="12" fill="{colour}"/>', text(x + 18, 71, meaning)]
    for row, (name, ages) in enumerate(kept.items()):
        parts += strip(name, ages, TOP + row * PITCH)
    for age, anchor in ((SHOWN, "start"), (SHOWN * 2 // 3, "middle"), (SHOWN // 3, "middle"), (0, "end")):
        label = f"{age:,} events ago" if age else "now"
        parts.append(text(x_of(age), axis, label, f'text-anchor="{anchor}"'))
    return "\n".join([*parts, "</svg>", ""])


def measure() -> Iterator[Row]:
    if len(os.sched_getaffinity(0)) < 2:
        yield skipped("a busy and a quiet core", "needs two CPUs")
        return
    setups = {"jankbox": tracers.jankbox(MEMORY), "LTTng-UST": tracers.lttng(MEMORY)}
    if can_trace_kernel():
        setups["ftrace"] = tracers.ftrace(MEMORY)
    else:
        yield skipped("a busy and a quiet core: ftrace", NEEDS_KERNEL)
    kept = {}
    for name, setup in setups.items():
        with setup as tracer:
            tracer.record_skewed(BUSY, QUIET, TURNS)
            kept[name] = ages = {tracer.recorded - 1 - value for value in tracer.survivors()}
        yield Row(f"a busy and a quiet core, {MEMORY // MIB} MiB: {name}",
                  f"{unbroken(ages):,} unbroken, of {len(ages):,} kept")
    OUTPUT.write_text(draw(kept))
    yield Row("drawn as", str(OUTPUT.relative_to(ROOT)))
