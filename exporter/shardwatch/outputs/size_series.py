"""Rows and bytes as metrics: exact totals, and the tables that are chosen."""

from collections.abc import Collection, Iterator, Sequence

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
