"""What a freeze keeps while writers run at full speed."""

import os
from statistics import mean
from typing import Iterator

from pool_trials import PATHS, trial
from table import Row, judged


def measure() -> Iterator[Row]:
    all_missing: list[float] = []
    for path in PATHS:
        for threads in (len(os.sched_getaffinity(0)), 60):
            kept, missing = trial("freeze", path, threads)["freeze"]
            all_missing += missing
            yield judged(f"share kept (its minimum): {threads} writers, {path} path",
                         f"{mean(kept):.3f} ({min(kept):.3f})", ">= 0.95", mean(kept) >= 0.95)
    yield judged("events missing after complete_since",
                 f"{sum(all_missing):.0f} in {len(all_missing)} freezes", "0", not any(all_missing))
