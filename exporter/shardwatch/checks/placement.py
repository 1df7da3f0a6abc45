"""The arithmetic of skew: how far rows and bytes are from their shares, and whether chance can explain it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from shardwatch.model import Sizes, TableSizes

FEWEST_ROWS = 10_000
SMALLEST_FAIR_SHARE = 2_000
_SHORTEST_READ_SECONDS = 0.1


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
    shares: Sequence[float]
    # The rows above or below each share that both of the last two reads show, beyond those written during a read.
    gaps: Sequence[float]  # empty unless there is a `surprise`
    surprise: float | None  # None if it cannot be judged by chance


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


def gaps_from_shares(rows: Sequence[float], shares: Sequence[float]) -> list[float]:
    total = sum(rows)
    return [count - total * share for count, share in zip(rows, shares, strict=True)]


def common_part(gap: float, other: float) -> float:
    """As much of a gap as another has too."""
    return 0.0 if gap * other <= 0 else min(gap, other, key=abs)


def surprise(total: float, shares: Sequence[float], gaps: Sequence[float]) -> float:
    """The Chernoff exponent of the least likely gap: chance gives one that wide at most 2 / e**score of the time."""
    worst = 0.0
    for gap, share in zip(gaps, shares, strict=True):
        p = min(max(share, 1e-9), 1 - 1e-9)
        # Within two standard deviations the score is too small to matter, and nearly all gaps are.
        if gap * gap > 4 * total * p * (1 - p):
            q = min(max(p + gap / total, 1e-12), 1 - 1e-12)
            worst = max(worst, total * (q * math.log(q / p) + (1 - q) * math.log((1 - q) / (1 - p))))
    return worst


def normalised(counts: Iterable[float | None]) -> list[float]:
    known = [count or 0 for count in counts]
    total = sum(known) or 1
    return [count / total for count in known]


def placements(sizes: Sizes, earlier: Sizes | None, equal_shares: Sequence[float] | None) -> list[TablePlacement]:
    """Each table with whole and exact figures. `equal_shares` stands in for buckets where there are none."""
    tier_shares = equal_shares or normalised(sizes.buckets)
    before: dict[str, Sequence[float | None]] = {}
    while_reading = 0.0  # the part of the time between the two reads that one of them took
    if earlier and earlier.replicasets == sizes.replicasets:
        before = {table.table.name: table.rows for table in earlier.tables}
        took = max(sizes.read_within, earlier.read_within, _SHORTEST_READ_SECONDS)
        while_reading = took / max(sizes.at - earlier.at, took)
    return [
        _placement(
            table,
            normalised(table.buckets) if table.buckets else tier_shares,
            before.get(table.table.name),
            while_reading,
        )
        for table in sizes.tables
        if not table.table.estimated and None not in table.rows and None not in table.data_bytes
    ]


def _placement(
    table: TableSizes, shares: Sequence[float], before: Sequence[float | None] | None, while_reading: float
) -> TablePlacement:
    rows, data_bytes = cast(Sequence[float], table.rows), cast(Sequence[float], table.data_bytes)
    gaps: Sequence[float] = ()
    score = None
    if table.table.unique_key and before is not None:
        gaps = _lasting_gaps(rows, [count or 0 for count in before], shares, while_reading)
        score = surprise(sum(rows), shares, gaps)
    skew = deviation(data_bytes, shares, rows)
    # A tier can have a million gaps, so those that say nothing are not kept.
    return TablePlacement(table.table.name, rows, data_bytes, skew, shares, gaps if score else (), score)


def _lasting_gaps(
    rows: Sequence[float], before: Sequence[float], shares: Sequence[float], while_reading: float
) -> list[float]:
    """Masters are not read at one instant, and one large statement reaches them at different times."""
    gaps = gaps_from_shares(rows, shares)
    if list(rows) == before:
        return gaps
    written_meanwhile = while_reading * max(abs(now - old) for now, old in zip(rows, before, strict=True))
    lasting = map(common_part, gaps, gaps_from_shares(before, shares))
    return [math.copysign(max(abs(gap) - written_meanwhile, 0), gap) for gap in lasting]
