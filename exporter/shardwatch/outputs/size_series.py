"""Rows and bytes as metrics: exact totals, and as many tables as the cap on series leaves room for."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from shardwatch.model import Subject, Tier
from shardwatch.outputs.gauges import Sample

# In the order of the figures in `TableSizes`.
TOTALS = {
    "replicaset_rows": "Rows in all sharded tables, as its master counts them.",
    "replicaset_data_bytes": "Bytes in all sharded tables, by which skew is judged.",
    "replicaset_size_bytes": "Bytes in all sharded tables, with indexes.",
}
TABLES = {
    "table_rows": "Rows of a table on a replicaset. An estimate for PostgreSQL and for vinyl.",
    "table_data_bytes": "Bytes of a table on a replicaset, by which skew is judged.",
    "table_size_bytes": "Bytes of a table on a replicaset, with indexes.",
}
CHECK_SERIES_PER_TABLE = 2


class Selection(NamedTuple):
    tables: frozenset[Subject]
    dropped_series: int


def select(tiers: Sequence[Tier], at_fault: Collection[Subject], room: int) -> Selection:
    """Tables with a finding first, then the largest, while they fit."""
    ranked = []
    for tier in tiers:
        sized = (
            {each.table.name: sum(filter(None, each.total_bytes)) for each in tier.sizes.tables} if tier.sizes else {}
        )
        width = len(tier.sizes.replicasets) * len(TABLES) if tier.sizes else 0
        for table in tier.tables or ():
            subject, size = Subject(tier.name, table=table.name), sized.get(table.name)
            ranked.append(
                (
                    subject not in at_fault,
                    -(size or 0),
                    subject,
                    CHECK_SERIES_PER_TABLE + width * bool(size is not None),
                )
            )
    kept, dropped = set(), 0
    for _, _, subject, cost in sorted(ranked):
        if cost <= room:
            kept.add(subject)
            room -= cost
        else:
            dropped += cost
    return Selection(frozenset(kept), dropped)


def size_samples(tiers: Sequence[Tier], kept: Collection[Subject]) -> Iterator[tuple[str, list[Sample]]]:
    sized = [(tier.name, tier.sizes) for tier in tiers if tier.sizes]
    for figure, name in enumerate(TOTALS):
        yield name, [(Subject(tier, rs), sums[figure]) for tier, sizes in sized for rs, sums in sizes.totals.items()]
    shown = [
        ([Subject(tier, replicaset, "", each.table.name) for replicaset in sizes.replicasets], each.figures)
        for tier, sizes in sized
        for each in sizes.tables
        if (tier, "", "", each.table.name) in kept
    ]
    for figure, name in enumerate(TABLES):
        yield name, [pair for subjects, figures in shown for pair in zip(subjects, figures[figure], strict=True)]
