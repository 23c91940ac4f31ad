"""Projects a fleet's needs linearly from measured costs, on the assumptions in docs/reference/sizing.md."""

import math
from dataclasses import dataclass
from typing import Iterator

from table import Row

DAY = 86_400
EVENTS = 100_000
KEPT_DAYS = 30
YEAR_DAYS = 365
PEAK_OVER_MEAN = 3
PIECE_BYTES = 256 * 1024  # What a device sends in one request.
# What one server may use.
CORES, MEMORY_BYTES, DISK_BYTES, PAGE_SECONDS = 8, 16e9, 4e12, 1.0


@dataclass(frozen=True)
class BundleCost:
    ingest_seconds: float
    analysis_seconds: float
    stored_bytes: float
    catalog_rows: float


@dataclass(frozen=True)
class KeepingCost:
    """For each bundle that retention has not removed. Its receipt stays for over a year."""
    catalog_bytes: float
    receipt_bytes: float
    memory_bytes: float
    start_seconds: float
    page_seconds: float


@dataclass(frozen=True)
class DeviceCost:
    checkin_seconds: float
    network_seconds: float
    checkins_per_second: float
    catalog_bytes: float
    daily_bytes: float


@dataclass(frozen=True)
class Costs:
    bundle: BundleCost
    keeping: KeepingCost
    device: DeviceCost


class Fleet:
    """Rates and cores are at the day's peak."""

    def __init__(self, costs: Costs, devices: int, bundles_a_day: float = 2, checkin_seconds: int = 300):
        bundle, keeping, device = costs.bundle, costs.keeping, costs.device
        daily = devices * bundles_a_day
        self.bundle_rate = daily / DAY * PEAK_OVER_MEAN
        # Those that go by the clock have no peak. A device also checks in before and after it uploads.
        self.checkin_rate = devices / checkin_seconds + 2 * self.bundle_rate
        self.cores = (self.bundle_rate * (bundle.ingest_seconds + bundle.analysis_seconds) +
                      self.checkin_rate * device.checkin_seconds)
        self.network_threads = self.checkin_rate * device.network_seconds
        # A bundle commits its upload, each of its pieces, its job's lease and its digest.
        pieces = math.ceil(bundle.stored_bytes / PIECE_BYTES)
        self.commit_rate = self.checkin_rate + (3 + pieces) * self.bundle_rate
        # Each piece is put, read and deleted. The whole is put, and read for its analysis.
        self.store_request_rate = (3 * pieces + 2) * self.bundle_rate
        self.kept = daily * KEPT_DAYS
        self.stored_bytes = self.kept * bundle.stored_bytes
        self.catalog_bytes = (self.kept * keeping.catalog_bytes + daily * YEAR_DAYS * keeping.receipt_bytes +
                              devices * (device.catalog_bytes + KEPT_DAYS * device.daily_bytes))
        self.memory_bytes = self.kept * keeping.memory_bytes
        self.start_seconds = self.kept * keeping.start_seconds
        self.page_seconds = self.kept * keeping.page_seconds
        # Twice what the peak needs, and never one alone.
        self.servers = max(2, math.ceil(2 * max(self.cores / CORES, self.network_threads)))


def rounded(number: float) -> str:
    """To two digits, since a projection has no more."""
    number = float(f"{number:.2g}")
    return f"{number:,.0f}" if number >= 10 else f"{number:g}"


def ceilings(costs: Costs) -> dict[str, float]:
    """How many devices use up each part of one embedded server."""
    one = Fleet(costs, 1)
    return {f"an overview page takes {PAGE_SECONDS:g} s": PAGE_SECONDS / one.page_seconds,
            f"{DISK_BYTES / 1e12:g} TB of disk": DISK_BYTES / (one.stored_bytes + one.catalog_bytes),
            "SQLite's one writer": costs.device.checkins_per_second / one.commit_rate,
            "the one network thread": 1 / one.network_threads,
            f"{CORES} cores": CORES / one.cores,
            f"{MEMORY_BYTES / 1e9:g} GB of memory": MEMORY_BYTES / one.memory_bytes}


def project(costs: Costs) -> Iterator[Row]:
    yield Row("projection: one server's limits", "devices")
    for part, devices in sorted(ceilings(costs).items(), key=lambda ceiling: ceiling[1]):
        yield Row(f"  {part}", rounded(devices))
    fleets = [Fleet(costs, 100_000), Fleet(costs, 10_000_000),
              Fleet(costs, 10_000_000, bundles_a_day=0.02, checkin_seconds=3600)]
    yield Row("projection: devices", "100,000 / 10 million / 10 million, steered")
    for measure, field, unit in (("bundles a second", "bundle_rate", 1),
                                 ("check-ins a second", "checkin_rate", 1),
                                 ("catalog commits a second", "commit_rate", 1),
                                 ("requests to the store a second", "store_request_rate", 1),
                                 ("busy cores", "cores", 1),
                                 (f"servers of {CORES} cores", "servers", 1),
                                 ("bundles kept, millions", "kept", 1e6),
                                 ("store, TB", "stored_bytes", 1e12),
                                 ("catalog after a year, GB", "catalog_bytes", 1e9),
                                 ("each server's memory, GB", "memory_bytes", 1e9),
                                 ("each server's start, s", "start_seconds", 1),
                                 ("an overview page, s", "page_seconds", 1)):
        yield Row(f"  {measure}", " / ".join(rounded(getattr(fleet, field) / unit) for fleet in fleets))
