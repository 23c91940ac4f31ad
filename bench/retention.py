"""How much of its memory the pool keeps as one unbroken history."""

from statistics import mean
from typing import Iterator

from pool_trials import PATHS, trial
from table import Row, judged

# Thousands of events a second on each core of a phone, read by eye from figure 4 of Wang et al.,
# "Enabling Efficient Mobile Tracing with BTrace", ASPLOS 2025.
SHAPES = {
    "desktop": (3.2, 2.3, 2.2, 2.3, 0.4, 0.3, 0.2, 0.3, 0.2, 0.3, 0.05, 0.05),
    "video-1": (7.7, 5.8, 7.0, 9.0, 1.4, 1.7, 1.1, 2.2, 0.8, 3.7, 0.05, 0.05),
    "video-2": (17, 11, 10.6, 10.7, 10.4, 6.8, 9.5, 7.2, 7.3, 8.0, 4.8, 4.2),
    "shopping": (9.5, 5.7, 5.2, 5.0, 6.5, 4.4, 6.0, 4.5, 5.0, 4.3, 2.6, 2.0),
    "lock": (1.6, 1.6, 1.5, 1.6, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.05, 0.05),
    "messaging": (13.6, 8.5, 8.2, 8.2, 12, 9.8, 11.3, 10, 9.8, 10.4, 5.9, 5.5),
}


def summary(columns: list[tuple[float, ...]]) -> str:
    latest, loss, fragments = columns
    return f"{mean(latest):.3f} ({min(latest):.3f}), {mean(loss):.3f}, {mean(fragments):,.0f}"


def measure() -> Iterator[Row]:
    yield Row("latest fragment (its minimum), loss rate, fragments", "at 12 MiB")
    for shape, rates in SHAPES.items():
        for path in PATHS:
            kept = trial("shape", path, *rates)
            latest = kept["pool"][0]
            yield judged(f"{shape}, 12 simulated cores: pool, {path} path", summary(kept["pool"]),
                         ">= 0.95 (0.94)", mean(latest) >= 0.95 and min(latest) >= 0.94)
        yield Row(f"{shape}, 12 simulated cores: simulated per-core rings", summary(kept["rings"]))
    for path in PATHS:
        pool = trial("busy", path, 60)["pool"]
        yield judged(f"60 busy threads, real cores: pool, {path} path", summary(pool), ">= 0.97",
                     mean(pool[0]) >= 0.97)
