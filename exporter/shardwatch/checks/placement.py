"""The arithmetic of skew: how far rows and bytes are from their shares, and whether chance can explain it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from shardwatch.model import Sizes, TableSizes

FEWEST_ROWS = 10_000
SMALLEST_FAIR_SHARE = 2_000


class Deviation(NamedTuple):
    ratio: float  # of the distance from the fair share to that share
    place: int  # which replicaset, by position
    held: float
    fair: float


NO_DEVIATION = Deviation(0.0, 0, 0.0, 0.0)


@dataclass(frozen=True, slots=True)
class TablePlacement:
    name: str
    rows: Sequence[float]
    data_bytes: Sequence[float]
    skew: Deviation  # of bytes, against the bucket share
    surprise: float | None  # None if it cannot be judged by chance
    strays: float  # an estimate of the fewest misplaced rows


def deviation(values: Sequence[float], shares: Sequence[float], rows: Sequence[float]) -> Deviation:
    """The largest relative distance from a fair share, among replicasets that should hold enough rows to tell.

    Replicasets with no share are left out of the total too.
    """
    total, all_rows = (sum(v for v, share in zip(column, shares, strict=True) if share) for column in (values, rows))
    if all_rows < FEWEST_ROWS or not total:
        return NO_DEVIATION
    least = SMALLEST_FAIR_SHARE / all_rows
    gaps = [v / (total * share) - 1 if share >= least else 0.0 for v, share in zip(values, shares, strict=True)]
    # Of two that are about as far off, the overfull one is the one to name.
    gap = max(gaps) if max(gaps) >= -0.99 * min(gaps) else min(gaps)
    place = gaps.index(gap)
    return Deviation(max(max(gaps), -min(gaps)), place, values[place], total * shares[place])


def surprise(rows: Sequence[float], shares: Sequence[float], slack: float) -> float:
    """The Chernoff exponent of the least likely count: chance gives one that far off at most 2 / e**score of the time.

    `slack` rows are forgiven, as the counts are not read at one instant.
    """
    total, worst = sum(rows), 0.0
    for count, p in zip(rows, shares, strict=True):
        gap = abs(count - total * p) - slack
        if gap <= 0:
            continue
        p = min(max(p, 1e-9), 1 - 1e-9)
        # Within two standard deviations the score is too small to matter, and nearly all counts are.
        if gap * gap > 4 * total * p * (1 - p):
            q = min(max(p + math.copysign(gap, count - total * p) / total, 1e-12), 1 - 1e-12)
            worst = max(worst, total * (q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p))))
    return worst


def normalised(counts: Iterable[float | None]) -> list[float]:
    known = [count or 0 for count in counts]
    total = sum(known) or 1
    return [count / total for count in known]


def placements(sizes: Sizes, earlier: Sizes | None, equal_shares: Sequence[float] | None) -> list[TablePlacement]:
    """Each table with whole and exact figures. `equal_shares` stands in for buckets where there are none."""
    tier_shares = equal_shares or normalised(sizes.buckets)
    comparable = earlier is not None and earlier.replicasets == sizes.replicasets
    before = {table.table.name: table.rows for table in earlier.tables} if earlier and comparable else {}
    return [
        _placement(table, normalised(table.buckets) if table.buckets else tier_shares, before.get(table.table.name))
        for table in sizes.tables
        if not table.table.estimated and None not in table.rows and None not in table.data_bytes
    ]


def _placement(table: TableSizes, shares: Sequence[float], before: Sequence[float | None] | None) -> TablePlacement:
    rows, data_bytes = cast(Sequence[float], table.rows), cast(Sequence[float], table.data_bytes)
    score, strays = None, 0.0
    if table.table.unique_key and before is not None:
        # A count may be off by as much as any changed since the last read: a bulk load must not look like a fault.
        slack = 0 if before == rows else max(abs(now - (old or 0)) for now, old in zip(rows, before, strict=True))
        if score := surprise(rows, shares, slack):
            total = sum(rows)
            strays = sum(max(count - total * share, 0) for count, share in zip(rows, shares, strict=True))
    return TablePlacement(table.table.name, rows, data_bytes, deviation(data_bytes, shares, rows), score, strays)
